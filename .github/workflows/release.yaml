# docs/maintainers/releasing.md describes the jobs.
# Those that compile can write nothing, and none uses a cache.
name: Release

on:
  push:
    tags: ["v*"]

permissions: {}

concurrency: release-${{ github.ref }}

jobs:
  check:
    permissions:
      contents: read
    uses: ./.github/workflows/ci.yaml

  package:
    runs-on: ubuntu-24.04
    timeout-minutes: 90
    permissions:
      contents: read
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          # `cargo install --git` clones this checkout.
          fetch-depth: 0
          persist-credentials: false
      - run: scripts/check-tag.sh "$GITHUB_REF_NAME"
      - run: scripts/github/prepare-runner.sh
      - run: scripts/github/as-root.sh scripts/check-advisories.sh
      - name: Build the packages
        run: |
          export RELEASE_URL=$GITHUB_SERVER_URL/$GITHUB_REPOSITORY/releases/download/$GITHUB_REF_NAME
          SOURCE_DATE_EPOCH=$(git log -1 --format=%ct) scripts/github/as-root.sh scripts/package.sh
      - run: scripts/github/as-root.sh scripts/check-package.sh
      - run: scripts/github/as-root.sh scripts/check-publish.sh
      - uses: actions/upload-artifact@bbbca2ddaa5d8feaa63e36b76fdaad77386f024f # v7.0.0
        with:
          name: packaged
          path: dist/release/
          if-no-files-found: error

  publish:
    needs: [check, package]
    runs-on: ubuntu-24.04
    timeout-minutes: 20
    permissions:
      contents: read
      packages: write # to push the image, the chart and their signatures
      id-token: write # to sign as this workflow
      attestations: write # to store the provenance
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          persist-credentials: false
      - uses: actions/download-artifact@3e5f45b2cfb9172054b4087a40e8e0b5a5461e7c # v8.0.1
        with:
          name: packaged
          path: dist/release
      - run: scripts/github/get-micromamba.sh
      - name: Log in to the registry
        env:
          TOKEN: ${{ github.token }}
        run: docker login ghcr.io --username "$GITHUB_ACTOR" --password-stdin <<<"$TOKEN"
      - run: SOURCE_URL=$GITHUB_SERVER_URL/$GITHUB_REPOSITORY scripts/publish.sh "ghcr.io/$GITHUB_REPOSITORY"
      - run: scripts/sign.sh
      - name: Verify the signatures, as a user would
        run: |
          scripts/verify.sh --certificate-identity "$GITHUB_SERVER_URL/$GITHUB_WORKFLOW_REF" \
            --certificate-oidc-issuer https://token.actions.githubusercontent.com
      - name: List every file, the image and the chart
        run: sed -E 's/(.*)@sha256:(.*)/\2  \1/' dist/release/published.txt | cat dist/release/SHA256SUMS - >dist/subjects
      - id: provenance
        uses: actions/attest@1e69f48acb82d1966a394da916b4c1698aa569d6 # v4.2.2
        with:
          subject-checksums: dist/subjects
      - name: Add the provenance to the files
        env:
          BUNDLE: ${{ steps.provenance.outputs.bundle-path }}
        run: cp "$BUNDLE" dist/release/provenance.sigstore.json
      - uses: actions/upload-artifact@bbbca2ddaa5d8feaa63e36b76fdaad77386f024f # v7.0.0
        with:
          name: signed
          path: dist/release/
          if-no-files-found: error

  release:
    needs: publish
    runs-on: ubuntu-24.04
    timeout-minutes: 10
    permissions:
      contents: write # to make the release
    steps:
      - uses: actions/download-artifact@3e5f45b2cfb9172054b4087a40e8e0b5a5461e7c # v8.0.1
        with:
          name: signed
          path: files
      - name: Make the release
        env:
          GH_TOKEN: ${{ github.token }}
        run: |
          source=$GITHUB_SERVER_URL/$GITHUB_REPOSITORY/blob/$GITHUB_REF_NAME
          flags=(--verify-tag)
          [[ $GITHUB_REF_NAME != *-* ]] || flags+=(--prerelease)
          gh release create "$GITHUB_REF_NAME" files/* --repo "$GITHUB_REPOSITORY" "${flags[@]}" \
            --title "podlease ${GITHUB_REF_NAME#v}" \
            --notes "See [what changed]($source/CHANGELOG.md), and [how to verify it]($source/docs/packages.md#verifying-a-release)."
