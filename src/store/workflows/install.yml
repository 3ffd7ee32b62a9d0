      - name: Install semroute
        run: |
          # Never a bare name, which anyone may register on a package index, or a URL whose file could change.
          if [[ ! $SEMROUTE_WHEEL =~ ^([^:]+\.whl|.+\.whl#sha256=[0-9a-f]{64})$ ]]; then
            echo "::error::Set SEMROUTE_WHEEL in this workflow's file to the URL of semroute's wheel, with #sha256=DIGEST after it, or to its path in the repository."
            exit 1
          fi
          cd "$GITHUB_WORKSPACE"
          python3 -m pip install --no-index --no-deps --target "$RUNNER_TEMP/semroute" -- "$SEMROUTE_WHEEL"
          echo "$RUNNER_TEMP/semroute/bin" >>"$GITHUB_PATH"
