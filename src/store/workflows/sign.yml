# Signs the default branch's catalog, renews the revocation list, and pushes both to the branch @NAME@-signed.
# See docs/ci.md in semroute's manual.
name: "@NAME@ sign"

on:
  push:
    branches: ["**"]
    paths: ["@PREFIX@catalog/**", "@PREFIX@board*.pub"]
  schedule:
    # The list lasts 7 days, and the snapshot 90.
    - cron: "23 4 * * *"
  workflow_dispatch:
    inputs:
      start:
        description: Make the signed branch, from the snapshot and the list on the default branch
        type: boolean
      revoke:
        description: Ids to revoke, with spaces between them
      reason:
        description: Why they are revoked
      reinstate:
        description: Ids to take off the revocation list

# These decide what gets the key. GitHub's variables would let any collaborator change them with no review.
env:
  # The URL of semroute's wheel with #sha256=DIGEST after it, or its path in this repository.
  SEMROUTE_WHEEL: ""
  # One signer on each line, such as vault:board@1.
  SEMROUTE_SIGNERS: ""
  SEMROUTE_VAULT_ROLE: ""
  VAULT_ADDR: ""
  VAULT_NAMESPACE: ""
  VAULT_CACERT: ""

permissions: {}

jobs:
  sign:
    # A scheduled run is always on the default branch, and its event may not name that.
    if: github.event_name == 'schedule' || github.ref == format('refs/heads/{0}', github.event.repository.default_branch)
    # Limit this environment to the default branch. That rule, and not the `if` above, is what guards the key.
    environment: "@NAME@-signing"
    concurrency:
      # GitHub drops a waiting run when another joins its group, so a revocation gets a group of its own.
      group: "@NAME@-sign-${{ github.event_name == 'workflow_dispatch' && github.run_id || 'catalog' }}"
    permissions:
      contents: write
      # Only for SEMROUTE_VAULT_ROLE: remove it otherwise.
      id-token: write
    runs-on: ubuntu-latest
    timeout-minutes: 15
    defaults:
      run:
        shell: bash
        working-directory: "@FOLDER@"
    env:
      SIGNED_BRANCH: "@NAME@-signed"
    steps:
      - uses: actions/checkout@v6

@INSTALL@
      - name: Fetch the published files
        env:
          START: ${{ inputs.start }}
        run: |
          signed=$RUNNER_TEMP/signed
          published=$(git ls-remote origin "refs/heads/$SIGNED_BRANCH")
          if [[ -n $published && $START == true ]]; then
            echo "::error::The branch $SIGNED_BRANCH exists. Starting again would take its sequences back and drop its revocations."
            exit 1
          elif [[ -n $published ]]; then
            git fetch --quiet origin "refs/heads/$SIGNED_BRANCH"
            git worktree add --quiet --force --detach "$signed" FETCH_HEAD
          elif [[ $START == true ]]; then
            git worktree add --quiet --force --detach --no-checkout "$signed"
            git -C "$signed" symbolic-ref HEAD "refs/heads/$SIGNED_BRANCH"
            cp catalog.snapshot.json catalog.revocations.json "$signed"
          else
            echo "::error::There is no branch $SIGNED_BRANCH. If it was deleted, restore it. The first time, run this workflow by hand with start."
            exit 1
          fi
          # The config of a router that believes any of board*.pub.
          authority=$(jq -r '.manifest.payload | @base64d | fromjson | .registry' "$signed/catalog.snapshot.json")
          jq -n --arg id "$authority" --args '{authorities: [{id: $id, keys: $ARGS.positional, defines: ["*"],
            snapshot: "signed/catalog.snapshot.json", revocations: "signed/catalog.revocations.json"}]}' \
            "$PWD"/board*.pub >"$RUNNER_TEMP/router.yaml"
          # Signing follows these files and checks no signature, and the signed branch has no reviews.
          if [[ -n $published ]]; then semroute check "$RUNNER_TEMP/router.yaml"; fi

      - name: Sign
        env:
          SEMROUTE_SIGNING_KEY: ${{ secrets.SEMROUTE_SIGNING_KEY }}
          VAULT_TOKEN: ${{ secrets.VAULT_TOKEN }}
          REVOKE: ${{ inputs.revoke }}
          REASON: ${{ inputs.reason }}
          REINSTATE: ${{ inputs.reinstate }}
        run: |
          keys=()
          if [[ -n $SEMROUTE_SIGNING_KEY ]]; then keys+=(--key /dev/stdin); fi
          while read -r signer; do
            if [[ -n $signer ]]; then keys+=(--signer "$signer"); fi
          done <<<"${SEMROUTE_SIGNERS//$'\r'/}"
          if ((${#keys[@]} == 0)); then
            echo "::error::Give the environment @NAME@-signing the secret SEMROUTE_SIGNING_KEY, or set SEMROUTE_SIGNERS in this workflow's file."
            exit 1
          fi
          with_keys() { semroute "$1" "${keys[@]}" "${@:2}" < <(printf '%s\n' "$SEMROUTE_SIGNING_KEY"); }

          if [[ -n $SEMROUTE_VAULT_ROLE ]]; then
            : "${VAULT_ADDR:?set this variable to the URL of Vault}"
            login=$(curl -fsS -H "Authorization: Bearer $ACTIONS_ID_TOKEN_REQUEST_TOKEN" "$ACTIONS_ID_TOKEN_REQUEST_URL&audience=semroute" |
              jq '{role: env.SEMROUTE_VAULT_ROLE, jwt: .value}' |
              curl -sS ${VAULT_CACERT:+--cacert "$VAULT_CACERT"} -H "X-Vault-Namespace: $VAULT_NAMESPACE" -d @- "${VAULT_ADDR%/}/v1/auth/jwt/login")
            VAULT_TOKEN=$(jq -r '.auth.client_token // error("Vault refuses the login: \(.errors)")' <<<"$login")
            export VAULT_TOKEN
          fi

          snapshot=$RUNNER_TEMP/signed/catalog.snapshot.json
          git fetch --quiet origin "$GITHUB_REF"
          if ! git diff --quiet HEAD FETCH_HEAD -- 'board*.pub'; then
            echo "::error::The public keys have changed since this run's commit: start a new run."
            exit 1
          elif ! git diff --quiet HEAD FETCH_HEAD -- catalog; then
            echo "::notice::The catalog has changed since this run's commit, so the snapshot is left to a later run."
          elif ! with_keys sign catalog --out "$snapshot"; then
            # A broken catalog must not stop a revocation, or let the list expire.
            echo "IS_CATALOG_UNSIGNED=true" >>"$GITHUB_ENV"
          fi

          read -ra revoke <<<"$REVOKE"
          read -ra reinstate <<<"$REINSTATE"
          if ((${#revoke[@]} == 0)); then REASON=; fi
          with_keys revoke --out "$RUNNER_TEMP/signed/catalog.revocations.json" ${REASON:+"--reason=$REASON"} \
            "${reinstate[@]/#/--reinstate=}" -- "$snapshot" "${revoke[@]}"

      - name: Verify and publish
        run: |
          semroute check "$RUNNER_TEMP/router.yaml"
          git -C "$RUNNER_TEMP/signed" add catalog.snapshot.json catalog.revocations.json
          git -C "$RUNNER_TEMP/signed" -c user.name='github-actions[bot]' \
            -c user.email='41898282+github-actions[bot]@users.noreply.github.com' commit --quiet -m "Sign for $GITHUB_SHA"
          # Never by force: if another run has published meanwhile, this one fails, and no sequence is used twice.
          git push --quiet origin "$(git -C "$RUNNER_TEMP/signed" rev-parse HEAD):refs/heads/$SIGNED_BRANCH"
          if [[ ${IS_CATALOG_UNSIGNED:-} == true ]]; then
            echo "::error::The revocation list is published, but the catalog could not be signed: see the step Sign."
            exit 1
          fi
