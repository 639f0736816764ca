name: Check Peppy MCP exposures
description: Fails unless a hub's index is current and each exposure validates against its contracts.

inputs:
  path:
    description: The folder that holds peppy_repository.json5.
    default: .
  repositories:
    description: >-
      Where contracts come from, after the hub itself and in order of priority. Each line is a
      folder or a git URL, and may end in `#REF`.
    default: https://github.com/Peppy-bot/contracts-hub.git#main

runs:
  using: composite
  steps:
    - name: Install uv
      shell: bash
      run: command -v uv || pipx install uv
    - name: Check the hub
      shell: bash
      # Inputs arrive as variables, so that none is ever read as shell code.
      env:
        HUB: ${{ inputs.path }}
        REPOSITORIES: ${{ inputs.repositories }}
      run: |
        peppy="$GITHUB_ACTION_PATH/scripts/peppy-check"
        PEPPY_HOME=$(mktemp -d "$RUNNER_TEMP/peppy.XXXXXX")
        export PEPPY_HOME
        "$peppy" repo init --empty
        "$peppy" repo add -- "$HUB"
        while IFS='#' read -r source ref; do
          [[ $source =~ [^[:space:]] ]] || continue
          "$peppy" repo add ${ref:+"--ref=$ref"} -- "$source"
        done <<< "$REPOSITORIES"
        # The check runs even if a repository cannot be read, to show what else is wrong.
        status=0
        "$peppy" repo refresh --strict || status=1
        "$peppy" repo index --check --validate-mcp-exposures --format github -- "$HUB" || status=1
        exit "$status"
