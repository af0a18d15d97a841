# Settings for muscle. `muscle settings show` lists them all. Keys never go here.
project:
  related_project_mode: suggest
  model_pack_mode: suggest
team:
  enabled: true
publish:
  enabled: false
