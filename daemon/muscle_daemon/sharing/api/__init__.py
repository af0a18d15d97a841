"""The commands for loans, related projects, model identities and model packs."""
