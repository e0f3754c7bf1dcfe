# A GitHub workflow. It posts who gains or loses access by a pull request, and fails on a gain.
# Copy it to .github/workflows, and edit render and the values under env.
name: Access
on: pull_request
permissions: {contents: read, pull-requests: write}
jobs:
  diff:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v4
        with: {fetch-depth: 2} # the merge, and the branch that it goes into
      - name: Install gateway
        env: {ARCHIVE: "https://downloads.example.com/gateway_linux_amd64.tar.gz"} # your build of "make release"
        run: curl -fsSL "$ARCHIVE" | sudo tar -xz -C /usr/local/bin gateway
      - name: Compare
        env:
          NAMESPACE: shop # that the chart is installed in
          GH_TOKEN: ${{ github.token }}
          PULL: ${{ github.event.number }}
        run: |
          render() { helm template app "$1/chart" --namespace "$NAMESPACE"; } # or: kustomize build "$1"
          old=$RUNNER_TEMP/old
          git worktree add --quiet --detach "$old" HEAD^
          render "$old" >"$old.yaml"
          render . >"$RUNNER_TEMP/new.yaml"
          # The settings are the base branch's, so that a pull request cannot choose its own.
          gateway diff "$old.yaml" "$RUNNER_TEMP/new.yaml" --namespace "$NAMESPACE" \
            --settings "$old/gateway-settings.yaml" -o markdown >"$RUNNER_TEMP/access.md" || status=$?
          if [ "${status:-0}" != 2 ]; then gh pr comment "$PULL" --body-file "$RUNNER_TEMP/access.md"; fi
          exit "${status:-0}"
