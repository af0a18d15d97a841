language: python
files:
  uploads/thumbnails.py: |
    import subprocess


    def shrink(source, target):
        subprocess.run(["convert", "-resize", "200x200", "--", source, target], check=True)


    def fit(width, height, box):
        scale = min(box / width, box / height)
        return round(width * scale), round(height * scale)
  uploads/manifest.py: |
    import yaml


    def parse(text):
        return yaml.safe_load(text)


    def validators(limits):
        checks = []
        for limit in limits:
            checks.append(lambda size, limit=limit: size <= limit)
        return checks
  uploads/access.py: |
    def denial(user, album):
        """Why the user may not change the album, or None."""
        if album.locked:
            return "the album is locked"
        if user.id != album.owner_id:
            return "it belongs to someone else"
        return None
  uploads/albums.py: |
    from uploads import access


    def rename(user, album, title):
        if access.denial(user, album):
            raise PermissionError(album.id)
        album.title = title


    def empty(user, album):
        if access.denial(user, album):
            raise PermissionError(album.id)
        album.photos.clear()
bugs:
  - kind: analyzer
    what: File names reach a shell
    file: uploads/thumbnails.py
    clean: subprocess.run(["convert", "-resize", "200x200", "--", source, target], check=True)
    planted: subprocess.run(f"convert -resize 200x200 {source} {target}", shell=True, check=True)
  - kind: analyzer
    what: An uploaded manifest can build any object
    file: uploads/manifest.py
    clean: yaml.safe_load(text)
    planted: yaml.load(text, Loader=yaml.Loader)
  - kind: analyzer
    what: Every check sees the last limit
    file: uploads/manifest.py
    clean: "lambda size, limit=limit:"
    planted: "lambda size:"
  - kind: semantic
    what: The picture overflows its box
    file: uploads/thumbnails.py
    clean: scale = min(
    planted: scale = max(
  - kind: cross-file
    what: A reason for denial is taken for a permission
    file: uploads/albums.py
    clean: "def empty(user, album):\n    if access.denial(user, album):"
    planted: "def empty(user, album):\n    if not access.denial(user, album):"
