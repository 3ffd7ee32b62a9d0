      - name: Install semroute
        env:
          # A pull request from a fork gets no variables. To check those, write the wheel's URL here.
          SEMROUTE_WHEEL: ${{ vars.SEMROUTE_WHEEL }}
        run: |
          # Never a bare name, which anyone may register on a package index.
          if [[ $SEMROUTE_WHEEL != *.whl && $SEMROUTE_WHEEL != *.whl#sha256=* ]]; then
            echo "::error::Set the repository variable SEMROUTE_WHEEL to the URL of semroute's wheel, with #sha256=DIGEST after it, or to its path in the repository."
            exit 1
          fi
          cd "$GITHUB_WORKSPACE"
          python3 -m pip install --no-index --no-deps --target "$RUNNER_TEMP/semroute" -- "$SEMROUTE_WHEEL"
          echo "$RUNNER_TEMP/semroute/bin" >>"$GITHUB_PATH"
