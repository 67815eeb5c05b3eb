# Copy this to .github/workflows/. It checks the folder kubelet/, and comments the plan on each pull request.
#
# It needs the variable KUBELET_AGENT_URL, where you keep the amd64 binary, the variable KUBELET_AGENT_SHA256, and the secret KUBECONFIG, of an
# account with the ClusterRoles kubelet-agent-reader and kubelet-agent-planner. The runner must reach the API server.
name: Kubelet configs
on:
  pull_request:
    paths: ["kubelet/**"]
permissions:
  contents: read
  pull-requests: write
concurrency:
  group: kubelet-configs-${{ github.ref }}
  cancel-in-progress: true
defaults:
  run:
    shell: bash
jobs:
  review:
    runs-on: ubuntu-latest
    timeout-minutes: 10
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - name: Install kubelet-agent
        env:
          URL: ${{ vars.KUBELET_AGENT_URL }}
          SHA256: ${{ vars.KUBELET_AGENT_SHA256 }}
        run: |
          curl -fsSL -o "$RUNNER_TEMP/kubelet-agent" "$URL"
          sha256sum --check <<<"$SHA256 $RUNNER_TEMP/kubelet-agent"
          sudo install "$RUNNER_TEMP/kubelet-agent" /usr/local/bin/
      - name: Check
        run: kubelet-agent check kubelet -o github
      # A fork gets no secrets.
      - name: Plan
        if: github.event.pull_request.head.repo.full_name == github.repository
        env:
          KUBECONFIG_TEXT: ${{ secrets.KUBECONFIG }}
          GH_TOKEN: ${{ github.token }}
          PULL_REQUEST: ${{ github.event.pull_request.number }}
        run: |
          printenv KUBECONFIG_TEXT >"$RUNNER_TEMP/kubeconfig"
          status=0
          # Add --prune if your GitOps tool deletes what has left the folder.
          kubelet-agent plan -f kubelet -o markdown --kubeconfig "$RUNNER_TEMP/kubeconfig" >plan.md || status=$?
          # An earlier plan must not stand in for one that has failed.
          [[ -s plan.md ]] || echo "There is no plan for this commit. The job's log says why." >plan.md
          gh pr comment "$PULL_REQUEST" --body-file plan.md --edit-last --create-if-none
          exit "$status"
