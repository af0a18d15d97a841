"""Projects that have something to teach, and ones that could learn it."""

RULE = "Cursor left open after an exception"


def call(name, fixed=False):
    last = f"return client.fetch_page(url{', timeout=5' * fixed})"
    return f"def {name}(client, url):\n    print('{name}')\n    {last}\n"


def learn(project, name, before, after, subject="Fix a hang"):
    project.commit({name: before})
    project.write(name, after)
    project.git("commit", "-qam", subject)
    return project.json("learn", "--commit", "HEAD")["rules"]


def teach_a_check(project):
    return learn(project, "ledger/sync.py", call("pull"), call("pull", fixed=True))[0]


def borrow(project, source, *options, **more):
    return project.json("memory", "import-project", "--project", source.root, *options, **more)


def lessons(project):
    return project.json("memory", "promotion-candidates", "--all")["lessons"]


def states(project):
    return {lesson["text"]: lesson["state"] for lesson in lessons(project)}
