# On a tag vVERSION, publishes the binaries, the wheels, the image and the chart. docs/install.md says where.
# Only the last job may write, and it runs nothing that the others have built.
name: release

on:
  push:
    tags: ["v[0-9]+.[0-9]+.[0-9]+*"]

permissions: {}

defaults:
  run:
    # Named, since only then does a pipeline fail with any of its commands.
    shell: bash

jobs:
  version:
    runs-on: ubuntu-24.04
    timeout-minutes: 5
    permissions: {contents: read}
    outputs:
      version: ${{ steps.names.outputs.version }}
      registry: ${{ steps.names.outputs.registry }}
    steps:
      - uses: actions/checkout@de0fac2e4500dabe0009e67214ff5f5447ce83dd # v6.0.2
        with: {persist-credentials: false}
      - name: Check the tag
        id: names
        run: |
          version=$(sed -n 's/^version = "\(.*\)"$/\1/p' Cargo.toml)
          if [[ $GITHUB_REF_NAME != "v$version" ]]; then
            echo "::error::The tag is $GITHUB_REF_NAME, and Cargo.toml has the version $version"
            exit 1
          fi
          # An image's name has no capitals.
          owner=$(tr '[:upper:]' '[:lower:]' <<<"$GITHUB_REPOSITORY_OWNER")
          printf 'version=%s\nregistry=ghcr.io/%s\n' "$version" "$owner" >>"$GITHUB_OUTPUT"

  binary:
    needs: version
    strategy:
      matrix:
        # Each on its own processor, so that what is built can be run.
        include:
          - {target: x86_64-unknown-linux-gnu, runner: ubuntu-24.04}
          - {target: aarch64-unknown-linux-gnu, runner: ubuntu-24.04-arm}
          - {target: x86_64-apple-darwin, runner: macos-15-intel}
          - {target: aarch64-apple-darwin, runner: macos-15}
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 90
    permissions: {contents: read}
    env:
      NAME: semroute-${{ needs.version.outputs.version }}-${{ matrix.target }}
    steps:
      - uses: actions/checkout@de0fac2e4500dabe0009e67214ff5f5447ce83dd # v6.0.2
        with: {persist-credentials: false}
      - name: Allow for arm64 kernels with pages of 64 KiB, as the Dockerfile does
        if: matrix.target == 'aarch64-unknown-linux-gnu'
        run: echo JEMALLOC_SYS_WITH_LG_PAGE=16 >>"$GITHUB_ENV"
      - name: Build the wheel
        uses: PyO3/maturin-action@e83996d129638aa358a18fbd1dfb82f0b0fb5d3b # v1.51.0
        with:
          maturin-version: v1.17.3
          rust-toolchain: "1.95"
          target: ${{ matrix.target }}
          manylinux: ${{ runner.os == 'Linux' && '2_28' || '' }}
          # OpenSSL's Configure needs modules that the image's small perl lacks.
          before-script-linux: dnf install -y make perl-core
          # `check` fails on a library that a manylinux host may lack. By default that would be put beside the binary,
          # which could then not be taken out of the wheel.
          args: --release --strip --auditwheel check --out dist
      - name: Try the wheel
        run: |
          python3 -m venv "$RUNNER_TEMP/venv"
          "$RUNNER_TEMP/venv/bin/pip" install --no-index dist/*.whl
          scripts/smoke "$RUNNER_TEMP/venv/bin/semroute"
      - name: Pack the same binary alone, and try that
        run: |
          tar -czf "dist/$NAME.tar.gz" -C "$RUNNER_TEMP/venv/bin" semroute
          rm -rf "$RUNNER_TEMP/venv"
          tar -xzf "dist/$NAME.tar.gz" -C "$RUNNER_TEMP"
          scripts/smoke "$RUNNER_TEMP/semroute"
      - uses: actions/upload-artifact@bbbca2ddaa5d8feaa63e36b76fdaad77386f024f # v7.0.0
        with: {name: "dist-${{ matrix.target }}", path: dist, if-no-files-found: error}

  image:
    needs: version
    strategy:
      matrix:
        include:
          - {arch: amd64, runner: ubuntu-24.04}
          - {arch: arm64, runner: ubuntu-24.04-arm}
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 90
    permissions: {contents: read}
    env:
      ARCH: ${{ matrix.arch }}
      IMAGE: ${{ needs.version.outputs.registry }}/semroute:${{ needs.version.outputs.version }}-${{ matrix.arch }}
    steps:
      - uses: actions/checkout@de0fac2e4500dabe0009e67214ff5f5447ce83dd # v6.0.2
        with: {persist-credentials: false}
      - name: Build the image
        run: |
          docker build --tag "$IMAGE" --label "org.opencontainers.image.revision=$GITHUB_SHA" \
            --label "org.opencontainers.image.source=$GITHUB_SERVER_URL/$GITHUB_REPOSITORY" .
      - name: Try it as the chart runs it
        run: |
          scripts/smoke docker run --rm --read-only --cap-drop ALL --tmpfs /tmp \
            --volume state:/var/lib/semroute --workdir /var/lib/semroute "$IMAGE"
          docker save --output "$ARCH.tar" "$IMAGE"
      - uses: actions/upload-artifact@bbbca2ddaa5d8feaa63e36b76fdaad77386f024f # v7.0.0
        with: {name: "image-${{ matrix.arch }}", path: "${{ matrix.arch }}.tar", if-no-files-found: error}

  chart:
    needs: version
    runs-on: ubuntu-24.04
    timeout-minutes: 5
    permissions: {contents: read}
    env:
      VERSION: ${{ needs.version.outputs.version }}
      REGISTRY: ${{ needs.version.outputs.registry }}
    steps:
      - uses: actions/checkout@de0fac2e4500dabe0009e67214ff5f5447ce83dd # v6.0.2
        with: {persist-credentials: false}
      - name: Pack the chart, with this release's image as its default, and try it
        run: |
          cp -RL deploy/helm/semroute "$RUNNER_TEMP/semroute"
          sed "s|^  repository: \"\"|  repository: $REGISTRY/semroute|" deploy/helm/semroute/values.yaml \
            >"$RUNNER_TEMP/semroute/values.yaml"
          helm package "$RUNNER_TEMP/semroute" --version "$VERSION" --app-version "$VERSION" --destination dist
          values=(--set-file config=mappings/starter/starter/semroute.yaml --set apiToken.secret=semroute
            --set serviceMonitor.enabled=true --set prometheusRule.enabled=true)
          helm lint --strict "dist/semroute-$VERSION.tgz" "${values[@]}"
          helm template orders "dist/semroute-$VERSION.tgz" "${values[@]}" | grep -F "$REGISTRY/semroute:$VERSION"
      - uses: actions/upload-artifact@bbbca2ddaa5d8feaa63e36b76fdaad77386f024f # v7.0.0
        with: {name: dist-chart, path: dist, if-no-files-found: error}

  publish:
    needs: [version, binary, image, chart]
    runs-on: ubuntu-24.04
    timeout-minutes: 20
    permissions: {contents: write, packages: write}
    env:
      VERSION: ${{ needs.version.outputs.version }}
      REGISTRY: ${{ needs.version.outputs.registry }}
    steps:
      - uses: actions/download-artifact@3e5f45b2cfb9172054b4087a40e8e0b5a5461e7c # v8.0.1
        with: {pattern: dist-*, path: dist, merge-multiple: true}
      - uses: actions/download-artifact@3e5f45b2cfb9172054b4087a40e8e0b5a5461e7c # v8.0.1
        with: {pattern: image-*, path: images, merge-multiple: true}
      - name: Push the image and the chart
        env:
          GH_TOKEN: ${{ github.token }}
        run: |
          docker login ghcr.io --username "$GITHUB_ACTOR" --password-stdin <<<"$GH_TOKEN"
          helm registry login ghcr.io --username "$GITHUB_ACTOR" --password-stdin <<<"$GH_TOKEN"
          image=$REGISTRY/semroute:$VERSION
          for arch in amd64 arm64; do
            docker load --input "images/$arch.tar"
            docker push "$image-$arch"
          done
          docker buildx imagetools create --tag "$image" "$image-amd64" "$image-arm64"
          digest=$(docker buildx imagetools inspect "$image" --format '{{json .Manifest}}' | jq -er .digest)
          echo "$image@$digest" >dist/image.txt
          helm push "dist/semroute-$VERSION.tgz" "oci://$REGISTRY/charts"
      - name: Make the release
        working-directory: dist
        env:
          GH_TOKEN: ${{ github.token }}
          GH_REPO: ${{ github.repository }}
        run: |
          sha256sum -- semroute-* image.txt >SHA256SUMS
          flags=(--verify-tag --generate-notes)
          [[ $VERSION != *-* ]] || flags+=(--prerelease)
          gh release create "$GITHUB_REF_NAME" "${flags[@]}" ./*
