"""The headings of `muscle --help` and `--help-all`, and the commands listed under each."""

EVERY_DAY = {
    "Set up": "init plugin status doctor",
    "Find and fix": "review findings verify tui",
    "Remember": "learn rules notes",
    "Hand work over": "lane",
}

CONTENTS = {
    "Start here": "review init tui learn plugin",
    "Findings and fixes": "findings fixes check verify pr watch lifeline escalation",
    "Memory": "rules why notes memory skills agents optimize-host-docs dashboard",
    "Working with agents": "lane directives foresight route pack exec filters discover",
    "Generating code": "run history kb improve",
    "Jobs": "jobs resume tasks probe diagnosis abort",
    "Models and cost": "model cost savings optimize cache long-eval",
    "Editors and other programs": "lsp mcp git-hooks completion",
    "This project": "status doctor settings trust untrust enable disable backups audit daemon "
    "uninstall",
}
