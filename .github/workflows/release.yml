# A tag such as v1.2.0 builds the wheels and archives, and publishes them as a release.
name: Release

on:
  push:
    tags: ["v*"]

permissions:
  contents: read

jobs:
  build:
    strategy:
      fail-fast: false
      matrix:
        include:
          - { runner: ubuntu-24.04, target: x86_64-unknown-linux-gnu, flags: --zig --compatibility manylinux2014 }
          - { runner: ubuntu-24.04-arm, target: aarch64-unknown-linux-gnu, flags: --zig --compatibility manylinux2014 }
          - { runner: macos-latest, target: aarch64-apple-darwin }
          - { runner: windows-latest, target: x86_64-pc-windows-msvc, suffix: .exe }
    runs-on: ${{ matrix.runner }}
    defaults:
      run:
        shell: bash
    env:
      TARGET: ${{ matrix.target }}
      BINARY: emberview${{ matrix.suffix }}
      FLAGS: ${{ matrix.flags }}
      RUSTUP_TOOLCHAIN: stable
    steps:
      - name: Keep the line endings of the embedded files
        run: git config --global core.autocrlf false
      - uses: actions/checkout@v4
      - run: rustup toolchain install stable --profile minimal --target "$TARGET"
      - uses: actions/setup-python@v5
        with:
          python-version: "3.12"
      - name: Build the wheel, on Linux for glibc 2.17
        run: |
          pip install maturin ziglang
          read -ra flags <<< "$FLAGS"
          maturin build --release --features s3 --target "$TARGET" --out . ${flags[@]+"${flags[@]}"}
      - name: Install it and try it
        run: |
          pip install emberview-*.whl
          emberview summary fixtures/examples/pytorch-train.json.gz
      - name: Pack the wheel's binary with its licences
        run: |
          python -c "import emberview, shutil; shutil.copy(emberview.binary(), '.')"
          tar -czf "emberview-$TARGET.tar.gz" "$BINARY" README.md LICENSE-APACHE LICENSE-MIT
      - uses: actions/upload-artifact@v4
        with:
          name: ${{ matrix.target }}
          path: |
            emberview-*.tar.gz
            emberview-*.whl

  publish:
    needs: build
    runs-on: ubuntu-latest
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v4
        with:
          merge-multiple: true
      - run: |
          sha256sum emberview-* > SHA256SUMS
          gh release create "$GITHUB_REF_NAME" --repo "$GITHUB_REPOSITORY" --generate-notes emberview-* SHA256SUMS
        env:
          GH_TOKEN: ${{ github.token }}
