"""Turn the daemon's results into text.

`views.render` escapes a result and picks its renderer, from the module for that feature. Renderers
return lines built with the helpers in `terminal`. `exports` writes reviews for CI systems.
"""
