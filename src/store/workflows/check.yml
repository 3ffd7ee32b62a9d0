# Checks a pull request's catalog and config, with no secret. See docs/ci.md in semroute's manual.
name: "@NAME@ check"

on:
  # No filter on paths: a required check that does not start would block the merge.
  pull_request:
    types: [opened, synchronize, reopened, labeled, unlabeled]

env:
  # The URL of semroute's wheel with #sha256=DIGEST after it, or its path in this repository.
  SEMROUTE_WHEEL: ""

permissions:
  contents: read

jobs:
  check:
    name: "@NAME@ check"
    runs-on: ubuntu-latest
    timeout-minutes: 15
    defaults:
      run:
        shell: bash
        working-directory: "@FOLDER@"
    env:
      FOLDER: "@FOLDER@"
      SIGNED_BRANCH: "@NAME@-signed"
      # Give each variable that semroute.yaml needs a placeholder here.
    steps:
      - uses: actions/checkout@v6
        with:
          # For the base branch and the signed branch.
          fetch-depth: 0
          persist-credentials: false

@INSTALL@
      - name: Lint the catalog and run its tests
        run: semroute check catalog

      - name: Compare with the base branch
        env:
          FAIL_ON: meaning,breaking,noLongerPersonal
          IS_INTENDED: ${{ contains(github.event.pull_request.labels.*.name, 'semroute-change-intended') }}
        run: |
          # GitHub has merged the pull request into its base, which is therefore the first parent.
          git worktree add --quiet --force --detach "$RUNNER_TEMP/base" HEAD^1
          base=$RUNNER_TEMP/base/$FOLDER/catalog
          if [[ ! -d $base ]]; then
            echo "The base branch has no catalog yet."
            exit 0
          fi
          status=0
          semroute diff "$base" catalog --fail-on "$FAIL_ON" >"$RUNNER_TEMP/diff" 2>&1 || status=$?
          cat "$RUNNER_TEMP/diff"
          sed 's/^/    /' "$RUNNER_TEMP/diff" >>"$GITHUB_STEP_SUMMARY"
          if [[ $status != 0 && ($status != 1 || $IS_INTENDED != true) ]]; then
            why="This change can affect consumers"
            semroute diff "$base" catalog &>/dev/null || why="The base branch's catalog cannot be read, so nothing is compared"
            echo "::error::$why. If that is meant, label the pull request semroute-change-intended."
            exit "$status"
          fi

      - name: Rehearse the signing with throwaway keys, and check the config
        run: |
          if git show-ref --quiet --verify "refs/remotes/origin/$SIGNED_BRANCH"; then
            git show "refs/remotes/origin/$SIGNED_BRANCH:catalog.snapshot.json" >catalog.snapshot.json
          fi
          keys=()
          for public in board*.pub; do
            key=$RUNNER_TEMP/keys/${public%.pub}
            semroute keygen "$key" >/dev/null
            cp "$key.pub" "$public"
            keys+=(--key "$key.key")
          done
          # With an empty list, so that a revocation does not fail every other pull request.
          rm -f catalog.revocations.json catalog.heartbeat.json
          semroute sign catalog "${keys[@]}" --out catalog.snapshot.json
          semroute revoke catalog.snapshot.json "${keys[@]}" --out catalog.revocations.json
          semroute heartbeat catalog.snapshot.json --revocations catalog.revocations.json "${keys[@]}" --out catalog.heartbeat.json
          # A route to a concept or property that is gone is only a warning.
          semroute check semroute.yaml --deny-warnings
