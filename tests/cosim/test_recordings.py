import gzip
import json

import numpy as np
import pytest
import sigmf

from cosim.recordings import read_recording, recording_archive

VALUES = np.array([0.5, -0.25, -1, 0.75, 0, 0.125, 0.25, -0.5])


def pair(folder, data, captures=({},), **about):
    meta = {
        "global": {"core:version": "1.0.0"} | {f"core:{k}": v for k, v in about.items()},
        "captures": [{"core:sample_start": n} | more for n, more in enumerate(captures)],
    }
    (folder / "r.sigmf-meta").write_text("\ufeff" + json.dumps(meta), encoding="utf-8")
    (folder / about.get("dataset", "r.sigmf-data")).write_bytes(data)
    return folder / "r.sigmf-meta"


@pytest.mark.parametrize("domain", "cr")
@pytest.mark.parametrize(
    "name",
    ["i8", "u8"]
    + [
        f"{t}_{order}" for t in ("f32", "f64", "i16", "u16", "i32", "u32") for order in ("le", "be")
    ],
)
def test_every_datatype(tmp_path, domain, name):
    bits = int(name[1:].partition("_")[0])
    stored = VALUES if name[0] == "f" else (VALUES + (name[0] == "u")) * 2 ** (bits - 1)
    data = stored.astype(f"{'>' if name.endswith('be') else '<'}{name[0]}{bits // 8}").tobytes()
    expected = VALUES.view(complex) if domain == "c" else VALUES
    path = pair(tmp_path, data, datatype=domain + name)
    np.testing.assert_array_equal(read_recording(path).samples, expected)
    path = pair(tmp_path, data, datatype=domain + name, num_channels=2)
    np.testing.assert_array_equal(read_recording(path).samples, expected.reshape(-1, 2).T)


def test_archives_are_valid_and_come_back(tmp_path):
    sent = VALUES.view(complex).reshape(2, 2)
    content = recording_archive("a", sent, sample_rate_hz=2e6, carrier_hz=9e8, notes={"x": 1})
    (tmp_path / "a.sigmf").write_bytes(content)
    (tmp_path / "b.sigmf.gz").write_bytes(gzip.compress(content))
    sigmf.fromfile(tmp_path / "a.sigmf").validate()
    for name in ("a.sigmf", "a", "b.sigmf.gz"):
        samples, rate_hz, carrier_hz, annotations = read_recording(tmp_path / name)
        np.testing.assert_array_equal(samples, sent)
        assert (rate_hz, carrier_hz, annotations[0]["cosim:x"]) == (2e6, 9e8, 1)
    part = read_recording(tmp_path / "a.sigmf", start=1, count=1)
    np.testing.assert_array_equal(part.samples, sent[:, 1:])
    assert part.annotations[0]["core:sample_start"] == -1


def test_a_header_and_a_trailer_are_skipped(tmp_path):
    data = b"head" + VALUES.astype("<f4").tobytes() + b"xy"
    about = {"datatype": "cf32_le", "dataset": "r.bin", "trailing_bytes": 2}
    path = pair(tmp_path, data, [{"core:header_bytes": 4}], **about)
    np.testing.assert_array_equal(read_recording(path).samples, VALUES.view(complex))


@pytest.mark.parametrize(
    ("data", "about", "message"),
    [
        (b"", {}, "is empty"),
        (bytes(12), {}, "integer number"),
        (bytes(8), {"datatype": "cf16_le"}, "core:datatype"),
        (bytes(8), {"datatype": "ci16"}, "core:datatype"),
        (bytes(8), {"sha512": "0" * 128}, "hash"),
        (bytes(8), {"sample_rate": -1}, "must be positive"),
        (bytes(8), {"num_channels": "two"}, "malformed"),
        (b"\xff" * 8, {}, "not finite"),
    ],
)
def test_damage_is_named(tmp_path, data, about, message):
    with pytest.raises(ValueError, match=message):
        read_recording(pair(tmp_path, data, **{"datatype": "cf32_le", **about}))


def test_other_files_are_refused(tmp_path):
    (tmp_path / "x.sigmf").write_text("no archive")
    for name, message in [("x.sigmf", "cannot be read"), ("y.bin", "not a SigMF recording")]:
        with pytest.raises(ValueError, match=message):
            read_recording(tmp_path / name)


def test_a_real_recording(outside_data):
    path = outside_data / "iq" / "nbiot_uplink_832mhz.sigmf-data"
    samples, rate_hz, carrier_hz, annotations = read_recording(path)
    np.testing.assert_array_equal(samples.view("f4"), np.fromfile(path, "<i2") / 2**15)
    assert (rate_hz, carrier_hz, len(annotations)) == (640e3, 832344126, 19)
