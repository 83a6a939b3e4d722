import os

from cuwhy.provenance.sources.file_lists import SLOTS, lane_of, next_slot_of_worker


def in_a_child(number_of):
    if (child := os.fork()) == 0:
        os._exit(number_of())
    return os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])


def test_living_processes_share_no_lane_and_an_ended_ones_is_used_again(tmp_path):
    folder = str(tmp_path)
    assert [lane_of(folder, os.getpid()) for _ in range(2)] == [0, 0]
    assert [in_a_child(lambda: lane_of(folder, os.getpid())) for _ in range(2)] == [1, 1]


def test_a_new_worker_overwrites_the_oldest_list_first(tmp_path):
    folder = str(tmp_path)
    assert [in_a_child(lambda: int(next_slot_of_worker(folder).split("-")[1])) for _ in range(3)] == [0, 1, 2]
    slots = [next_slot_of_worker(folder) for _ in range(SLOTS)]
    assert slots == [f"0-{number % SLOTS}" for number in range(3, 3 + SLOTS)]
