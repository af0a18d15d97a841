"""Locks and background work."""

import contextlib
import threading

import anyio

from muscle_daemon.store.database import Database
from muscle_daemon.system.tasks import BackgroundTasks, KeyedLocks


async def test_a_cancelled_write_holds_its_lock_until_its_transaction_ends(project):
    locks, begun, go_on, order = KeyedLocks(), threading.Event(), threading.Event(), []

    def slow(connection):
        begun.set()
        go_on.wait(60)
        order.append("first ends")

    async def first(database):
        with scope:
            async with locks.hold("ledger"):
                await database.write(slow)

    async def second():
        async with locks.hold("ledger"):
            order.append("second begins")

    with contextlib.closing(Database(str(project.database), throwaway=False)) as database:
        async with anyio.create_task_group() as tasks:
            scope = anyio.CancelScope()
            tasks.start_soon(first, database)
            await anyio.to_thread.run_sync(begun.wait)
            tasks.start_soon(second)
            scope.cancel()
            await anyio.wait_all_tasks_blocked()
            go_on.set()
    assert order == ["first ends", "second begins"]


async def test_a_request_waits_only_for_background_work_that_it_reads():
    go_on, waited = anyio.Event(), []

    async def request(method):
        await background.finished(60, needed_by=method)
        waited.append(method)

    async with anyio.create_task_group() as tasks:
        background = BackgroundTasks(tasks)
        background.start(go_on.wait, read_by=("lane.",))
        tasks.start_soon(request, "lane.show")
        await request("notes.list")
        await anyio.wait_all_tasks_blocked()
        assert waited == ["notes.list"]
        go_on.set()
    assert waited == ["notes.list", "lane.show"]
