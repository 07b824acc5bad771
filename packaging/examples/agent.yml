name: Agent
on: pull_request

permissions:
  contents: read

jobs:
  agent:
    # A pull request from a fork gets no secrets.
    if: github.event.pull_request.head.repo.full_name == github.repository
    runs-on: ubuntu-24.04
    timeout-minutes: 30
    steps:
      - name: Install inbounds and the agent
        env:
          INBOUNDS_URL: ${{ vars.INBOUNDS_URL }}
          INBOUNDS_COMMIT: ${{ vars.INBOUNDS_COMMIT }}
        run: |
          cargo install --locked --git "$INBOUNDS_URL" --rev "$INBOUNDS_COMMIT" inbounds
          npm install --global @anthropic-ai/claude-code@2.1.358

      - uses: actions/checkout@v6
        with:
          persist-credentials: false
          fetch-depth: 2

      - name: Run the agent
        env:
          ANTHROPIC_API_KEY: ${{ secrets.ANTHROPIC_API_KEY }}
          TIMEOUT: ${{ vars.AGENT_TIMEOUT || '15m' }}
          TITLE: ${{ github.event.pull_request.title }}
        run: |
          mkdir "$RUNNER_TEMP/agent"
          inbounds --strict --policy offline-tools --credentials outside \
            --timeout "$TIMEOUT" --checkpoint --audit-log "$RUNNER_TEMP/agent/audit.jsonl" \
            claude --dangerously-skip-permissions \
            -p "Fix the mistakes in the pull request '$TITLE', which 'git diff HEAD^' shows."

      - name: Review
        if: ${{ !cancelled() }}
        run: |
          # Status 1 only says that something has changed.
          inbounds review --diff >"$RUNNER_TEMP/agent/changes.diff" || [ $? = 1 ]
          inbounds review

      - uses: actions/upload-artifact@v7
        if: ${{ !cancelled() }}
        with:
          name: agent
          path: ${{ runner.temp }}/agent
