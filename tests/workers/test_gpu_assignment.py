"""Which GPUs a job is given, on a made-up machine with four."""

from pathlib import Path

import pytest

from claimsuite.workers import Job, devices
from claimsuite.workers.local import Machine


@pytest.fixture
def machine(monkeypatch):
    there = {"cuda": [devices.Device(str(gpu), 24.0) for gpu in range(4)], "cpu": [devices.Device(None, 64)]}
    monkeypatch.setattr(devices, "devices", there.get)
    machine = Machine("cuda", workers=8)
    yield machine
    machine.close()


def job(gpus, memory_gb=None):
    return Job("id", "label", int, (), Path("log"), memory_gb=memory_gb, gpus=gpus)


def visible(worker):
    return worker._own["CUDA_VISIBLE_DEVICES"]


def test_a_sharded_job_has_its_gpus_to_itself_and_waits_for_them(machine):
    small, three = machine.acquire(job(1, 1.0), 1), machine.acquire(job(3), 1)
    assert (visible(small), visible(three)) == ("0", "1,2,3")
    beside = machine.acquire(job(1, 1.0), 1)
    assert visible(beside) == "0"
    machine.release(three, reuse=True)
    assert machine.acquire(job(4), 1) is None
    for worker in (small, beside):
        machine.release(worker, reuse=True)
    assert visible(machine.acquire(job(4), 1)) == "0,1,2,3"
    assert machine.acquire(job(1, 1.0), 1) is None


def test_a_job_that_wants_more_than_there_are_is_started_so_that_it_can_say_so(machine):
    assert visible(machine.acquire(job(8), 1)) == "0,1,2,3"


@pytest.mark.parametrize(("gpus", "at_once"), [(1, 4), (2, 2), (3, 1)])
def test_fewer_sharded_jobs_run_at_once(machine, gpus, at_once):
    assert machine.capacity([job(gpus)] * 10) == at_once


def test_a_job_for_the_cpu_sees_no_gpu_and_waits_for_none(machine):
    assert machine.acquire(job(4), 1)
    assert visible(machine.acquire(job(0, 1.0), 1)) == ""
    assert machine.capacity([job(0, 1.0)] * 10) == 8
