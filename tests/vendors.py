"""Writers of the vendors' layouts, made from their descriptions and sharing no code with the readers.

Each takes a path, patterns shaped (rows, columns, height, width), and Euler angles in radians.
"""

import struct

import h5py
import numpy as np
import tifffile
from PIL import Image

STEP = 0.25
NICKEL = ("Nickel", (3.52, 3.52, 3.52, 90, 90, 90), 43, 11, 225)
TITANIUM = ("Titanium", (2.95, 2.95, 4.68, 90, 90, 120), 62, 9, 194)
QUARTZ = ("Quartz", (4.91, 4.91, 5.4, 90, 90, 120), 32, 7, 152)


def coordinates(array):
    y, x = STEP * np.indices(array.shape[:2]).reshape(2, -1)
    return x, y


def flat(patterns):
    return patterns.reshape(-1, *patterns.shape[2:])


def up(path, patterns, version=3, extra=0):
    rows, columns, height, width = patterns.shape
    header = struct.pack("<4I", version, width, height, 16 if version == 1 else 42)
    header += b"" if version == 1 else struct.pack("<B2IB2d", extra, columns, rows, 0, STEP, STEP)
    path.write_bytes(header + patterns.tobytes() + flat(patterns)[:extra].tobytes())


def ebsp(path, patterns, version=2, missing=(), shuffle=True, compressed=0):
    (x, y), images = coordinates(patterns), flat(patterns)
    start = b"" if version == 0 else struct.pack("<q", -version) + b"\0" * (version >= 4)
    table = np.zeros(len(images), "<i8")
    with path.open("wb") as file:
        file.write(start + table.tobytes())
        for i in (
            np.random.default_rng(0).permutation(len(images)) if shuffle else range(len(images))
        ):
            if i not in missing:
                table[i] = file.tell()
                file.write(struct.pack("<2i", *divmod(i, patterns.shape[1])[::-1]) * (version >= 5))
                file.write(
                    struct.pack("<4i", compressed, *images[i].shape, images[i].nbytes)
                    + images[i].tobytes()
                )
                file.write(
                    [
                        b"",
                        struct.pack("<2d", x[i], y[i]),
                        struct.pack("<BdBd", 1, x[i] - 7, 1, y[i] + 3),
                    ][min(version, 2)]
                )
        file.seek(len(start))
        file.write(table.tobytes())


def hdf5(path, contents, patterns=None, **storage):
    with h5py.File(path, "w") as file:
        for name, value in contents.items():
            file.create_dataset(
                name,
                data=np.atleast_1d(np.bytes_(value) if isinstance(value, str) else value),
                **(storage if name == patterns else {}),
            )


def h5oina(path, patterns, euler, phase=NICKEL, version=5, name="Processed Patterns"):
    (x, y), (rows, columns) = coordinates(euler), euler.shape[:2]
    data = {
        "Euler": euler.reshape(-1, 3),
        "Phase": np.ones((len(x), 1), "u1"),
        "X": x,
        "Y": y,
        "Mean Angular Deviation": 0 * x + 0.01,
    }
    header = {
        "X Cells": columns,
        "Y Cells": rows,
        "X Step": STEP,
        "Y Step": STEP,
        "Phases/1/Phase Name": phase[0],
        "Phases/1/Laue Group": phase[3],
    }
    header |= {
        "Phases/1/Lattice Dimensions": [phase[1][:3]],
        "Phases/1/Lattice Angles": [np.radians(phase[1][3:])],
        "Phases/1/Space Group": phase[4],
    }
    data |= {name: flat(patterns)} if version >= 5 else {}
    contents = {f"1/EBSD/Data/{k}": v for k, v in data.items()} | {
        f"1/EBSD/Header/{k}": v for k, v in header.items()
    }
    storage = {"chunks": (1, *patterns.shape[2:]), "compression": "lzf" if version < 8 else None}
    hdf5(
        path,
        contents | {"Format Version": f"{version}.0", "Index": "1"},
        f"1/EBSD/Data/{name}",
        **storage,
    )


def oim(path, patterns, euler, phase=NICKEL, setting=2):
    (x, y), (rows, columns) = coordinates(euler), euler.shape[:2]
    data = dict(zip(("Phi1", "Phi", "Phi2"), euler.reshape(-1, 3).T)) | {
        "X Position": x,
        "Y Position": y,
        "CI": 0 * x + 0.5,
    }
    data |= {"Phase": np.zeros(len(x), "i1"), "Pattern": flat(patterns)}
    header = {
        "nRows": rows,
        "nColumns": columns,
        "Step X": STEP,
        "Step Y": STEP,
        "Grid Type": "SqrGrid",
    }
    header |= {
        "Coordinate System/ID": np.array([setting], ">i4"),
        "Phase/1/MaterialName": phase[0],
        "Phase/1/Symmetry": phase[2],
    }
    header |= {
        f"Phase/1/Lattice Constant {n}": v
        for n, v in zip(("a", "b", "c", "alpha", "beta", "gamma"), phase[1])
    }
    contents = {f"Map/EBSD/Data/{k}": v for k, v in data.items()} | {
        f"Map/EBSD/Header/{k}": v for k, v in header.items()
    }
    hdf5(path, contents | {"Manufacturer": "EDAX", "Version": "OIM Analysis 8.6"})


def bruker(path, patterns, euler, phase=NICKEL, shuffle=True):
    count = euler[..., 0].size
    order = np.random.default_rng(0).permutation(count) if shuffle else np.arange(count)
    row, column = np.divmod(order, euler.shape[1])
    data = dict(zip(("phi1", "PHI", "phi2"), np.degrees(euler).reshape(-1, 3)[order].T))
    data |= {"Phase": np.ones(count, "i4"), "RawPatterns": flat(patterns)[order]}
    header = {
        "NROWS": 999,
        "NCOLS": 999,
        "XSTEP": STEP,
        "YSTEP": STEP,
        "Phases/1/Name": phase[0],
        "Phases/1/IT": phase[4],
        "Phases/1/LatticeConstants": phase[1],
    }
    contents = {f"Scan 0/EBSD/Data/{k}": v for k, v in data.items()} | {
        f"Scan 0/EBSD/Header/{k}": v for k, v in header.items()
    }
    hdf5(
        path,
        contents
        | {
            "Manufacturer": "Bruker Nano",
            "Scan 0/SEM/SEM IX": column + 4,
            "Scan 0/SEM/SEM IY": row + 2,
        },
    )


def nordif(path, patterns):
    rows, columns, height, width = patterns.shape
    path.write_bytes(patterns.tobytes())
    lines = [
        "[Electron image]",
        "Resolution\t1000x1000\tpx",
        "[Acquisition settings]",
        f"Resolution\t{width}x{height}\tpx",
    ]
    lines += ["[Area]", f"Step size\t{STEP}\tµm", f"Number of samples\t{rows}x{columns}\t#"]
    path.with_name("Setting.txt").write_bytes("\r\n".join(lines).encode("latin-1"))


def signal(patterns):
    import kikuchipy

    found = kikuchipy.signals.EBSD(patterns)
    for axis in found.axes_manager.navigation_axes:
        axis.scale, axis.units = STEP, "um"
    return found


def images(path, patterns, name="p_x{x}y{y}.tif"):
    path.mkdir()
    for i, (y, x) in enumerate(np.ndindex(patterns.shape[:2])):
        Image.fromarray(patterns[y, x]).save(path / name.format(x=x, y=y, i=i + 1))


def tiff(path, patterns, **options):
    tifffile.imwrite(path, flat(patterns), photometric="minisblack", **options)


def ang_text(euler, phases=(NICKEL,), numbers=None, first=1, step=STEP, digits=5):
    (x, y), lines = coordinates(euler), []
    for number, phase in reversed(list(enumerate(phases, first))):
        lines += [
            f"# Phase {number}",
            f"# MaterialName  \t{phase[0]}",
            f"# Symmetry {phase[2]}",
            f"# LatticeConstants {' '.join(map(str, phase[1]))}",
        ]
    lines += ["# GRID: SqrGrid", f"# XSTEP: {step}", f"# YSTEP: {step}"]
    lines += [
        f"# NCOLS_ODD: {euler.shape[1]}",
        f"# NCOLS_EVEN: {euler.shape[1]}",
        f"# NROWS: {len(euler)}",
    ]
    for angles, *place, number in zip(
        euler.reshape(-1, 3), x, y, 0 * x if numbers is None else numbers.ravel()
    ):
        cells = [f"{v:.5f}" for v in angles] + [f"{v / STEP * step:.{digits}f}" for v in place]
        lines.append(" " + "  ".join(cells) + f" 100.0 0.500 {number:.0f} 1 0.700")
    return "\n".join(lines) + "\n"


def ctf_text(euler, phase=NICKEL, step=STEP, digits=4):
    cell = "\t".join(";".join(map(str, part)) for part in (phase[1][:3], phase[1][3:]))
    lines = [
        "Channel Text File",
        "JobMode\tGrid",
        f"XCells\t{euler.shape[1]}",
        f"YCells\t{len(euler)}",
        f"XStep\t{step}",
        f"YStep\t{step}",
    ]
    lines += [
        "Phases\t1",
        f"{cell}\t{phase[0]}\t{phase[3]}\t{phase[4]}",
        "Phase\tX\tY\tBands\tError\tEuler1\tEuler2\tEuler3\tMAD\tBC\tBS",
    ]
    for angles, *place in zip(np.degrees(euler).reshape(-1, 3), *coordinates(euler)):
        cells = [
            "1",
            *(f"{v / STEP * step:.{digits}f}" for v in place),
            "8",
            "0",
            *(f"{v:.4f}" for v in angles),
        ]
        lines.append("\t".join([*cells, "0.5", "100", "120"]))
    return "\n".join(lines) + "\n"


#: By test name: the file's name, its writer, and the options that reading it needs.
SHAPE = {"shape": None, "step": STEP}
PATTERN_FORMATS = {
    "up1": ("a.up1", lambda p, x, e: up(p, x), {}),
    "up1, version 1": ("a.UP1", lambda p, x, e: up(p, x, 1), SHAPE),
    "up2, extra patterns": ("a.up2", lambda p, x, e: up(p, x.astype("<u2"), 4, extra=2), {}),
    "ebsp 0": ("a.ebsp", lambda p, x, e: ebsp(p, x, 0), SHAPE),
    **{f"ebsp {v}": ("a.ebsp", lambda p, x, e, v=v: ebsp(p, x, v), {}) for v in (1, 2, 4, 5, 6, 7)},
    "uebsp": ("a.uebsp", lambda p, x, e: ebsp(p, x.astype("<i2"), 6), {}),
    **{
        f"h5oina {v}": ("a.h5oina", lambda p, x, e, v=v: h5oina(p, x, e, version=v), {})
        for v in (5, 7, 8)
    },
    "h5oina, unprocessed": (
        "a.h5oina",
        lambda p, x, e: h5oina(p, x.astype("<i2"), e, name="Unprocessed Patterns"),
        {"unprocessed": True},
    ),
    "oh5": ("a.oh5", oim, {}),
    "bruker": ("a.h5", bruker, {}),
    "nordif": ("Pattern.dat", lambda p, x, e: nordif(p, x), {}),
    "kikuchipy": ("a.h5", lambda p, x, e: signal(x).save(p), {}),
    "images by x and y": ("a", lambda p, x, e: images(p, x), {"step": STEP}),
    "images by number": ("a", lambda p, x, e: images(p, x, "scan2_{i}.png"), SHAPE),
    "tiff": ("a.tif", lambda p, x, e: tiff(p, x), SHAPE),
    "tiff, compressed": ("a.tiff", lambda p, x, e: tiff(p, x, compression="zlib"), SHAPE),
    "tiff, LZW": ("a.tiff", lambda p, x, e: tiff(p, x, compression="lzw"), SHAPE),
}


def write(format, folder, patterns, euler):
    """Write a scan in one of the formats; return its path and the options to read it with."""
    name, writer, options = PATTERN_FORMATS[format]
    writer(folder / name, patterns, euler)
    return folder / name, options | ({"shape": patterns.shape[:2]} if "shape" in options else {})
