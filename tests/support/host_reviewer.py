"""A scripted model that follows the plugin's skills through a job's tasks, inside a real host.

It is run as `host_model.py` is, with the script that `Host.follow_skill` makes. It takes the call
to a tool, the next skill and the subagent from the text that the host shows it, so it fails if
one of them does not reach a model. It shows that the parts fit, not how a real model behaves.

Each agent is a generator that yields tool calls and is sent their results. For every request, it is
run again from the start over the results that the conversation holds.
"""

import itertools
import json
import re
import sys
import threading
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[2]))

from tests.support import host_model
from tests.support.hosts import Claude, Codex

_MOST_AGENTS = 3
_MOST_ROUNDS = 5


def main_agent(host, seen, script):
    if rule := script.get("correction"):
        yield from remember(host, seen, rule, script)
        return
    tool, arguments = re.search(r"`(review|learn) (\{.*?\})`", seen).groups()
    result = yield from call(host, tool, **json.loads(arguments))
    if result.get("status") != "waiting":
        return
    job_id, skill = result["job_id"], re.search(r"the skill\s`muscle:([\w-]+)`", seen)[1]
    if host is Claude:
        yield [{"name": "Skill", "input": {"skill": f"muscle:{skill}"}}]
    else:
        folder = Path(re.search(r"<path>([^<]*/SKILL.md)</path>", seen)[1]).parents[1] / skill
        yield [host.shell(f"cat {folder}/SKILL.md")]
        page = folder / re.search(r"full path of `(\S+)`", seen)[1]
    for turn in range(_MOST_ROUNDS):
        result = yield from call(host, "diagnosis", job_id=job_id)
        if result.get("status") != "waiting":
            return
        if turn == 0:
            # A real model takes seconds to get here, in which the job opens its other tasks.
            while sum(result["tasks"].values()) < script["together"]:
                result = yield from call(host, "diagnosis", job_id=job_id)
        stages = [stage for stage, count in result["tasks"].items() for _ in range(count)]
        briefs = [f"Answer the tasks of muscle job {job_id}, stage {stage}." for stage in stages]
        briefs = briefs[:_MOST_AGENTS]
        if not script["subagents"]:
            yield from answer_tasks(host, job_id, stages[0], script)
        elif host is Claude:
            kind = re.search(r"subagent `(muscle:\w+)`, with", seen)[1]
            options = {"description": "Review", "subagent_type": kind, "run_in_background": False}
            yield [{"name": "Agent", "input": options | {"prompt": brief}} for brief in briefs]
        else:
            yield [
                spawn(f"reviewer_{turn}_{number}", f"Read and follow {page} {brief}")
                for number, brief in enumerate(briefs)
            ]


def remember(host, seen, rule, script):
    """Reach for the skill that is offered for corrections, and do what it says."""
    skill = re.search(r"(muscle:[\w-]+): Keep a correction", seen)[1]
    yield [{"name": "Skill", "input": {"skill": skill}}]
    arguments = json.loads(re.search(r"`rules_add (\{.*?\})`", seen)[1]) | {"text": rule}
    result = yield from call(host, "rules_add", **arguments)
    yield from answer_tasks(host, result["job_id"], "lesson", script)


def subagent(host, seen, script):
    if host is Codex:
        yield [host.shell("cat " + re.search(r"Read and follow (\S+)", seen)[1])]
    assert "You are the model of a muscle job" in seen
    job_id, stage = re.search(r"muscle job (\w+), stage (\w+)\.", seen).groups()
    yield from answer_tasks(host, job_id, stage, script)


def answer_tasks(host, job_id, stage, script):
    """Give the script's answer for the stage, keeping only the findings that the prompt quotes."""
    [output] = yield [host.tool("tasks_next", job_id=job_id, stage=stage)]
    while task := re.search(r'"task":\{"id":"(\w+)".*?"parts":(\d+)', output):
        task_id, prompt = task[1], output
        if "truncated" in output:
            parts = range(1, int(task[2]) + 1)
            shown = yield [host.tool("tasks_show", id=task_id, part=part) for part in parts]
            prompt = "".join(parsed(part)["task"]["prompt"] for part in shown)
        answer = script["answers"][stage]
        if stage == "find":
            answer = {"findings": [item for item in answer["findings"] if item["quote"] in prompt]}
        if stage == "judge":
            places = dict.fromkeys(re.findall(r"### PLACE (\w+)", prompt))
            answer = {"verdicts": [answer | {"place": place} for place in places]}
        [output] = yield [host.tool("tasks_answer", id=task_id, stage=stage, answer=answer)]


def call(host, name, /, **arguments):
    [output] = yield [host.tool(name, **arguments)]
    return parsed(output)


def spawn(name, message):
    arguments = json.dumps({"task_name": name, "message": message, "fork_turns": "none"})
    return host_model.WAIT | {"name": "spawn_agent", "arguments": arguments}


def parsed(output):
    return json.JSONDecoder().raw_decode(output, output.index("{"))[0]


def following_skills(script):
    answering, all_answering = itertools.count(1), threading.Event()

    def respond(request):
        host = Claude if "messages" in request else Codex
        seen, results = host.text(request), host.results(request)
        if host is Codex and not host_model.has_our_tools(request):
            return [host_model.PAUSE]
        if host is Codex and seen.count('{"task_name":"/root/') > seen.count("Type: FINAL_ANSWER"):
            return [host_model.WAIT]
        agent = (subagent if host.is_subagent(request) else main_agent)(host, seen, script)
        try:
            calls = next(agent)
            while results:
                calls, results = agent.send(results[: len(calls)]), results[len(calls) :]
        except StopIteration:
            return []
        if calls[0]["name"].endswith("tasks_answer"):
            # Holding the first answers back shows whether the host runs agents at the same time.
            if next(answering) >= script["together"]:
                all_answering.set()
            all_answering.wait(60)
        return calls

    return respond


if __name__ == "__main__":
    host_model.main(following_skills)
