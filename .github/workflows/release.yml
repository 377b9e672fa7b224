# Releases the version in Cargo.toml. The tag is on a commit that adds the binaries' digests for the
# action, so the tag is made here and not by hand. PyPI and npm have to trust this workflow.
name: Release

on: workflow_dispatch

permissions:
  contents: read

env:
  FORGE_RELEASE_URL: ${{ github.server_url }}/${{ github.repository }}

jobs:
  build:
    strategy:
      matrix:
        # The oldest Linux, since a binary needs at least the C library that it was built with.
        runner: [ubuntu-22.04, ubuntu-22.04-arm, macos-15, macos-15-intel, windows-latest]
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 60
    defaults:
      run:
        shell: bash
    steps:
      - uses: actions/checkout@de0fac2e4500dabe0009e67214ff5f5447ce83dd # v6.0.2
        with:
          persist-credentials: false
      - run: rustup default 1.95 && pipx install maturin==1.17.3
      - run: packages/build dist
      - uses: actions/upload-artifact@043fb46d1a93c77aae656e7c1c64a875d1fc6a0a # v7.0.1
        with:
          name: ${{ matrix.runner }}
          path: dist

  publish:
    needs: build
    runs-on: ubuntu-latest
    timeout-minutes: 20
    environment: release
    permissions:
      contents: write
      id-token: write
    steps:
      - uses: actions/checkout@de0fac2e4500dabe0009e67214ff5f5447ce83dd # v6.0.2
      - uses: actions/setup-node@48b55a011bda9f5d6aeb4c2d9c7362e8dae4041e # v6.4.0
        with:
          node-version: "24"
      # A folder each: all of them have the launcher, and Windows' has other line ends.
      - uses: actions/download-artifact@3e5f45b2cfb9172054b4087a40e8e0b5a5461e7c # v8.0.1
        with:
          path: built
      - name: Tag and release the binaries
        env:
          GH_TOKEN: ${{ github.token }}
        run: |
          mkdir dist
          cp built/*/*.whl built/*/forge-harness.* built/*/forge-harness-cli-*-*.tgz dist
          tag=v$(sed -n 's/^version = "\(.*\)"$/\1/p' Cargo.toml)
          packages/list-prebuilt dist "$FORGE_RELEASE_URL/releases/download/$tag" > prebuilt
          git add prebuilt
          git -c user.name='github-actions[bot]' -c user.email='github-actions[bot]@users.noreply.github.com' \
            commit --message "Release $tag"
          git tag "$tag"
          git push origin "$tag"
          gh release create "$tag" --verify-tag --notes "See CHANGELOG.md." dist/forge-harness.*
      - name: Publish the packages
        run: |
          pipx run uv publish --trusted-publishing always dist/*.whl
          for package in ./dist/*.tgz ./built/ubuntu-22.04/forge-harness-cli-[0-9]*.tgz; do
            npm publish "$package"
          done
