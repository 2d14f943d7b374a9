"""What a user waits for: start-up, each command on each kind of grid, and the explorer."""

import shutil
import subprocess
import sys
import time
from pathlib import Path

from common import WORK, best_time, inconel, once, run

import lattice_genome as lg

sys.path.append(str(Path(__file__).resolve().parents[1] / "tests"))
import browser


def command(*arguments):
    subprocess.run(
        [sys.executable, "-m", "lattice_genome", *map(str, arguments)],
        check=True,
        capture_output=True,
    )


def start_up():
    path = inconel().origin.path
    print(
        "import: "
        f"{best_time(lambda: subprocess.run([sys.executable, '-c', 'import lattice_genome'])):.2f} "
        "s, target 0.5 s"
    )
    print(f"--help: {best_time(lambda: command('--help')):.2f} s, target 0.5 s")
    print(
        f"info on a .up2 with its .ang: {best_time(lambda: command('info', path)):.2f} s, target "
        "1 s"
    )
    print(
        "analyze on the Inconel scan: "
        f"{once(lambda: command('analyze', path, '-o', WORK / 'inconel', '--overwrite'))[0]:.0f} "
        "s, target 120 s"
    )


def grids():
    """Seconds on orientation maps. The functions take the map in memory, the commands its genome."""
    print("| Map | embed | segment | survey | predict | analyze | export | compare |")
    model = lg.train_classifier(
        [lg.embed(lg.Microstructure(n, (256, 256)).section()) for n in ("EI", "RI")], ["EI", "RI"]
    )
    for shape, hexagonal in (
        ((100, 100), False),
        ((1000, 1000), False),
        ((1000, 1000), True),
        ((100, 100, 100), False),
    ):
        volume = lg.Microstructure(
            lg.Material(diameter=20, bending=1), shape, hexagonal=hexagonal, seed=7
        )
        scan = volume.volume() if len(shape) == 3 else volume.section()
        genome, store, out = lg.embed(scan), WORK / "grid.zarr", WORK / "grid"
        genome.save(store, overwrite=True)

        def tables(genome=genome, scan=scan):
            found = lg.survey(genome, scan=scan)
            return found.domain_table, found.phase_table, found.correlation

        calls = (lg.embed, scan), (lg.segment, genome), (tables,), (model.predict, genome)
        times = [best_time(lambda call=call: call[0](*call[1:]), 1) for call in calls]
        for arguments in (
            ("analyze", store, "-o", out),
            ("export", out),
            ("compare", out, store, "-o", out / "compared"),
        ):
            times.append(once(lambda arguments=arguments: command(*arguments, "--overwrite"))[0])
        print(
            f"| {genome.grid.describe().split(',')[0]} | "
            + " | ".join(f"{t:.2g}" for t in times)
            + " |",
            flush=True,
        )
        shutil.rmtree(out)


def explorer():
    """On the result that `large.py paper_sized` leaves."""
    with browser.browser_page() as page:
        start = time.perf_counter()
        with browser.served(WORK / "paper") as address:
            page.set_default_timeout(10_000)
            browser.open_explorer(page, address)
            print(
                f"Explorer, 900 x 1000 x 128: open in {time.perf_counter() - start:.1f} s, target "
                "10 s"
            )

            def click():
                browser.click(page, 400, 300)
                page.get_by_text("its LVS").wait_for()

            def redrawn(action):
                with browser.redrawing(page, "right"):
                    action()

            actions = {
                "a click": click,
                "a move of the coarseness": lambda: redrawn(
                    lambda: browser.slide(page, "coarseness", 0.96)
                ),
                "the paper's method": lambda: redrawn(page.get_by_text("Paper's p").click),
                "a move of its percentile": lambda: redrawn(
                    lambda: browser.slide(page, "percentile", 0.9)
                ),
                "a similarity map": lambda: redrawn(page.get_by_text("Like this point").click),
            }
            for name, action in actions.items():
                print(f"  {name}: {once(action)[0]:.2f} s, target 1 s")
                page.wait_for_timeout(1000)


if __name__ == "__main__":
    run(start_up, grids, explorer)
