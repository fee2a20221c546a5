"""Which kernel a saved case belongs to: what `replay` runs, and what `merge` makes of the case."""

import json
import shutil

import pytest
from safetensors import safe_open
from safetensors.numpy import load_file, save_file

FIND = ("--shape", "1x320x1", "--fail-fast")
HUNT = ("--cases", 200, "--fail-fast", "--corpus")


def place(fp4check, path, example):
    (fp4check.folder / path).parent.mkdir(parents=True, exist_ok=True)
    shutil.copy(fp4check.examples / example, fp4check.folder / path)
    return path


def faulty(fp4check, path):
    return place(fp4check, path, "buggy_kernel.cpp")


def sound(fp4check, path):
    return place(fp4check, path, "kernel.cpp")


def rewrite(case, **changes):
    with safe_open(case, "numpy") as file:
        metadata = {key: value for key, value in (file.metadata() | changes).items() if value is not None}
    save_file({name: tensor.copy() for name, tensor in load_file(case).items()}, case, metadata)


def asks_for_the_kernel(done):
    return (done.returncode, done.stdout) == (2, "") and "name the kernel" in done.stderr


@pytest.fixture(params=["with its path in the tree", "with an absolute path alone"])
def case(request, fp4check, tmp_path):
    """A case of first/src/kernel.cpp, saved from first/."""
    faulty(fp4check, "first/src/kernel.cpp")
    fp4check.folder = tmp_path / "first"
    name = fp4check.report("check", "src/kernel.cpp", *FIND)[1]["findings"][0]["case"]
    if request.param == "with an absolute path alone":
        rewrite(fp4check.folder / name, kernel_in_tree=None)
    return name


def test_replay_runs_the_file_of_this_copy_of_the_checkout(fp4check, tmp_path, case):
    assert fp4check("replay", case).returncode == 1
    fp4check.folder = shutil.copytree(tmp_path / "first", tmp_path / "second")
    sound(fp4check, "src/kernel.cpp")
    faulty(fp4check, "kernel.cpp")
    for path in case, tmp_path / "first" / case:
        status, report = fp4check.report("replay", path)
        assert (status, report["name"]) == (0, "src/kernel.cpp")

    (fp4check.folder / "src/kernel.cpp").unlink()
    assert asks_for_the_kernel(fp4check("replay", case))


def test_replay_runs_nothing_outside_the_tree_and_no_namesake(fp4check, tmp_path, case):
    sound(fp4check, "other/kernel.cpp")
    fp4check.folder = tmp_path / "first/other"
    assert asks_for_the_kernel(fp4check("replay", f"../{case}"))
    (fp4check.folder / "src").symlink_to("../src")
    assert asks_for_the_kernel(fp4check("replay", f"../{case}"))
    assert fp4check("replay", f"../{case}", "../src/kernel.cpp").returncode == 1

    rewrite(tmp_path / "first" / case, kernel="../src/kernel.cpp", kernel_in_tree="../src/kernel.cpp")
    assert asks_for_the_kernel(fp4check("replay", f"../{case}"))
    rewrite(tmp_path / "first" / case, kernel="cpu")
    assert fp4check("replay", f"../{case}").returncode == 0


def test_replay_asks_where_an_absolute_path_fits_two_files(fp4check):
    name = fp4check.report("check", faulty(fp4check, "src/kernel.cpp"), *FIND)[1]["findings"][0]["case"]
    rewrite(fp4check.folder / name, kernel="/no/such/checkout/src/kernel.cpp", kernel_in_tree=None)
    assert fp4check("replay", name).returncode == 1
    sound(fp4check, "kernel.cpp")
    done = fp4check("replay", name)
    assert asks_for_the_kernel(done)
    assert "kernel.cpp or src/kernel.cpp" in done.stderr


@pytest.mark.parametrize("from_within", [False, True])
def test_a_sound_namesake_does_not_clear_a_finding_but_the_fix_does(fp4check, tmp_path, from_within):
    def hunt(folder):
        fp4check.folder = tmp_path / folder if from_within else tmp_path
        done = fp4check("fuzz", "kernel.cpp" if from_within else f"{folder}/kernel.cpp", *HUNT, tmp_path / "corpus")
        fp4check.folder = tmp_path
        return done.returncode

    faulty(fp4check, "d1/kernel.cpp")
    sound(fp4check, "d2/kernel.cpp")
    assert [hunt("d1"), hunt("d2"), hunt("d2")] == [1, 0, 0]
    assert len(list(tmp_path.glob("corpus/reports/*.json"))) == 2
    assert fp4check("merge", "corpus").returncode == 1

    (tmp_path / "corpus/reports/kernel-0of1.json").unlink()
    done = fp4check("merge", "corpus")
    assert (done.returncode, "FAIL d1/kernel.cpp" in done.stdout) == (1, True)

    sound(fp4check, "d1/kernel.cpp")
    assert hunt("d1") == 0
    assert fp4check("merge", "corpus", "--corpus", "joined").returncode == 0
    assert fp4check("merge", "joined").returncode == 0


def test_a_fix_counts_after_the_checkout_has_moved(fp4check, tmp_path):
    faulty(fp4check, "old/kernel.cpp")
    fp4check.folder = tmp_path / "old"
    assert fp4check("fuzz", "kernel.cpp", *HUNT, "corpus").returncode == 1
    fp4check.folder = fp4check.folder.rename(tmp_path / "new")
    assert fp4check("fuzz", sound(fp4check, "kernel.cpp"), *HUNT, "corpus").returncode == 0
    assert fp4check("merge", "corpus").returncode == 0


def test_a_folder_of_cases_fails_a_merge_unless_a_report_speaks_for_them(fp4check):
    kernel = faulty(fp4check, "kernel.cpp")
    fp4check("check", kernel, *FIND, "--baseline", "known.json", "--update-baseline", "--json", "known-run.json")
    status, merged = fp4check.report("merge", "fp4check-cases")
    assert (status, merged["name"], merged["verdict"]) == (1, kernel, "fail")
    assert fp4check("replay", merged["findings"][0]["case"]).returncode == 1
    assert fp4check("merge", "fp4check-cases", "known-run.json").returncode == 0

    replay = (*FIND, "--corpus", "fp4check-cases", "--json", "replayed.json")
    for name, status in ("cpu", 1), (sound(fp4check, kernel), 0):
        assert fp4check("check", name, *replay).returncode == 0
        assert fp4check("merge", "fp4check-cases", "replayed.json").returncode == status


def test_a_saved_note_does_not_fail_a_merge(fp4check):
    name = fp4check.report("check", faulty(fp4check, "kernel.cpp"), *FIND)[1]["findings"][0]["case"]
    rewrite(fp4check.folder / name, contract='device = "cpu"\nk_multiple = 256')
    status, merged = fp4check.report("merge", "fp4check-cases")
    assert (status, merged["findings"][0]["outside"]) == (0, ["k_multiple"])


def test_merge_keeps_every_omission_and_lets_no_known_finding_hide_a_new_one(fp4check):
    def report(name, verdict, known, shapes):
        finding = {"property": "crash", "in_contract": True, "diagnosis": "it stops", "case": None, "known": known}
        finding |= {"shape": {"m": 1, "k": 16, "l": 1}, "causes": [name]}
        omitted = [{"kind": "shape", "name": shape, "reason": "no time", "required": not known} for shape in shapes]
        kernel = {"name": "k.cu", "verdict": verdict, "cases": 1, "findings": [finding], "not_tried": omitted}
        return fp4check.write(name, json.dumps({"format": 1, "kernels": [kernel]}))

    sources = report("a.json", "pass", True, ["1x1x1", "2x2x2"]), report("b.json", "fail", False, ["2x2x2", "3x3x3"])
    status, merged = fp4check.report("merge", *sources)
    assert (status, [finding["causes"] for finding in merged["findings"]]) == (1, [["a.json"], ["b.json"]])
    assert {one["name"]: one["required"] for one in merged["not_tried"]} == {
        "1x1x1": False,
        "2x2x2": True,
        "3x3x3": True,
    }
    assert "not tried: shape 3x3x3: no time" in fp4check("merge", *sources).stdout


def test_a_merged_report_merges_again_to_itself(fp4check):
    """Every key that merge writes is one that it reads, also the null seed of runs whose seeds differ."""

    def sizes(least):
        return {"least": least, "most": 64, "multiple_of": least}

    def report(seed):
        shape = {"m": seed, "k": 16, "l": 1}
        launched = {"name": "gemv", "calls": 5, "m": sizes(seed), "k": sizes(16), "l": sizes(1), "shapes": [shape]}
        edge = {"below": {"shape": shape, "kernels": []}, "above": {"shape": shape | {"k": 32}, "kernels": ["gemv"]}}
        hunt = {"shards": [seed], "shard_count": 8, "coverage": seed, "launched": [launched], "edges": [edge]}
        kernel = {"name": "k.cu", "verdict": "pass", "cases": 7, "findings": [], "lowered": None, "fuzz": hunt}
        return fp4check.write(f"{seed}.json", json.dumps({"format": 1, "seed": seed, "kernels": [kernel]}))

    once = fp4check("merge", report(4), report(6), "--json", "-").stdout
    assert json.loads(once)["seed"] is None
    hunt = json.loads(once)["kernels"][0]["fuzz"]
    assert (hunt["shards"], hunt["coverage"], len(hunt["edges"])) == ([4, 6], 6, 2)
    assert [(one["calls"], one["m"]) for one in hunt["launched"]] == [(10, {"least": 4, "most": 64, "multiple_of": 2})]
    assert fp4check("merge", fp4check.write("once.json", once), "--json", "-").stdout == once


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        ({"verdict": "fine"}, "'fine' is no verdict"),
        ({"cases": -3}, "-3 is no count"),
        ({"findings": [{"property": "crash"}]}, "in_contract"),
        ({"not_tried": "nothing"}, "string"),
    ],
)
def test_merge_names_what_is_wrong_with_a_report(fp4check, damage, cause):
    kernel = {"name": "k.cu", "verdict": "pass", "cases": 1, "findings": []} | damage
    done = fp4check("merge", fp4check.write("bad.json", json.dumps({"format": 1, "kernels": [kernel]})))
    assert done.returncode == 2
    assert "bad.json: this is not a report of fp4check" in done.stderr
    assert cause in done.stderr
