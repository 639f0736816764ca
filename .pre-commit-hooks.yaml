# Each hook reads the whole repository, since a change to one file can break another.
- id: peppy-mcp-check
  name: Check MCP exposures and contracts
  entry: scripts/peppy-check mcp check .
  language: script
  pass_filenames: false
  always_run: true

- id: peppy-repo-index
  name: Check the Peppy repository index
  entry: scripts/peppy-check repo index . --check
  language: script
  pass_filenames: false
  always_run: true
