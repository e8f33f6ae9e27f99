"""The routes of the operator's page. docs/control-system.md describes each."""
