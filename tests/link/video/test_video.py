from fractions import Fraction

import numpy as np
import pytest
from scipy.stats import binom

av = pytest.importorskip("av")
pytest.importorskip("skimage")

from link.video.clips import flight_clip, read_clip  # noqa: E402
from link.video.quality import psnr_db, receive, ssim, vqm  # noqa: E402
from link.video.stream import decode, draw_losses, encode  # noqa: E402


@pytest.fixture(scope="module")
def stream():
    return encode(flight_clip(2.4))


@pytest.fixture(scope="module")
def clean(stream):
    return decode(stream, np.zeros(len(stream.packets), bool))[0]


def save(path, pictures, rate=10, codec="libx264", rotation=0, ticks=None):
    with av.open(str(path), "w") as file:
        track = file.add_stream(codec, rate=rate)
        track.cctx.height, track.cctx.width = pictures.shape[1:3]
        track.cctx.pix_fmt = "yuv444p"
        file.metadata["title"] = "Cafe roof"
        track.cctx.options = {"x264-params": "b-adapt=0:scenecut=0"}  # Always with B frames.
        if rotation:
            track.set_display_rotation(rotation)
        for tick, picture in zip(ticks or range(len(pictures)), pictures, strict=True):
            frame = av.VideoFrame.from_ndarray(picture, format="rgb24")
            frame.pts = tick
            file.mux(track.encode(frame))
        file.mux(track.encode(None))
    return path


def test_the_stream_keeps_to_its_rate_and_packet_size(stream):
    assert max(map(len, stream.packets)) + 12 <= 1000
    # The encoder may run ahead or behind by its half-second buffer.
    assert stream.bit_rate_bps == pytest.approx(500e3, rel=0.5 / 2.4)
    assert encode(stream.source).packets == stream.packets


def test_without_loss_each_frame_is_nearest_its_own_source(stream, clean):
    source = stream.source.luma
    for index in range(0, 60, 7):
        scores = [psnr_db(other, clean.luma[index]) for other in source]
        assert np.argmax(scores) == index
        assert scores[index] > 30


@pytest.mark.parametrize("gone", [[0], [10], [10, 11, 12], [25], range(5, 45)])
def test_lost_frames_freeze_and_a_key_frame_restores_the_picture(stream, clean, gone):
    seen, frozen = decode(stream, np.isin(stream.frame_of_packet, gone))
    first = gone[0]
    assert frozen[list(gone)].all()
    assert np.array_equal(seen.planes[:first], clean.planes[:first])
    assert np.all(seen.planes[first] == (clean.planes[first - 1] if first else 128))
    assert np.array_equal(seen.planes[50:], clean.planes[50:])


def test_a_lost_slice_is_concealed_better_than_by_freezing(stream, clean):
    lost = np.zeros(len(stream.packets), bool)
    lost[np.flatnonzero(stream.frame_of_packet == 25)[1]] = True
    seen, frozen = decode(stream, lost)
    assert not frozen.any()
    assert psnr_db(clean.luma[25], clean.luma[24]) < psnr_db(clean.luma[25], seen.luma[25]) < 100


def test_quality_falls_with_loss_and_repeats(stream):
    seen = [receive(stream, loss, rng=np.random.default_rng(3)) for loss in (0.02, 0.3, 1, 0.3)]
    for name, sign in (("psnr_db", -1), ("ssim", -1), ("vqm", 1)):
        assert np.all(sign * np.diff([getattr(each, name).mean() for each in seen[:3]]) > 0)
    assert seen[2].frozen.all()
    assert np.array_equal(seen[2].lost_packets, seen[2].packets)
    assert np.array_equal(seen[1].clip.planes, seen[3].clip.planes)


def test_a_history_of_loss_spans_the_clip(stream):
    rng = np.random.default_rng(0)
    lost = draw_losses(stream, [0, 1, 0], rng=rng)
    assert np.array_equal(lost, stream.frame_of_packet // 20 == 1)
    # A history finer than the frames is averaged, not sampled.
    count = sum(draw_losses(stream, [1, 0, 0, 0] * 60, rng=rng).sum() for _ in range(50))
    fewest, most = binom.interval(1 - 1e-6, 50 * len(stream.packets), 0.25)
    assert fewest <= count <= most


@pytest.mark.parametrize("loss", [-0.1, 5, np.nan, [], [[0.1, 0.2]]])
def test_a_loss_that_is_no_probability_is_refused(stream, loss):
    with pytest.raises(ValueError, match="probability"):
        draw_losses(stream, loss, rng=np.random.default_rng(0))


def test_the_measures_of_flat_frames_have_closed_forms():
    bright, dim = np.full((32, 32), 128, np.uint8), np.full((32, 32), 100, np.uint8)
    assert psnr_db(bright, dim) == pytest.approx(20 * np.log10(255 / 28))
    c1 = (0.01 * 255) ** 2
    assert ssim(bright, dim) == pytest.approx((25600 + c1) / (128**2 + 100**2 + c1), rel=1e-3)
    # Only the mean of each block differs, and its quantiser is 8.
    step = (1 - (100 / 128) ** 0.65) / 8
    assert vqm(bright, dim) == pytest.approx(1000 * step * (1 / 64 + 0.005), rel=1e-5)
    black = np.zeros_like(dim)
    assert (psnr_db(black, black), ssim(black, black), vqm(black, black)) == (100, 1, 0)


def test_vqm_weighs_a_grating_by_its_quantiser():
    flat = np.full((8, 8), 128.0)
    grating = flat + 20 * np.cos(np.pi * 3 * (np.arange(8) + 0.5) / 8)
    noticed = 20 * np.sqrt(32) / 1024 / 22
    assert vqm(flat, grating) == pytest.approx(1000 * noticed * (1 / 64 + 0.005), rel=1e-4)


def test_a_users_clip_is_cut_scaled_and_turned_upright(tmp_path):
    pictures = np.zeros((12, 45, 91, 3), np.uint8)
    pictures[:, :, 45:] = 255
    clip = read_clip(save(tmp_path / "odd é.mkv", pictures), seconds=1, longest_px=64)
    assert (clip.luma.shape, clip.frames_per_s) == ((10, 30, 64), Fraction(10))
    assert receive(encode(clip), 0, rng=np.random.default_rng(0)).psnr_db.min() > 35
    turned = read_clip(save(tmp_path / "phone.mp4", pictures, rotation=90)).rgb(0)
    assert turned.shape == (90, 44, 3)
    assert turned[:40].min() > 240 > 15 > turned[50:].max()


def test_a_title_in_an_older_encoding_changes_nothing(tmp_path):
    path = save(tmp_path / "flight.avi", greys(4), rate=Fraction(30000, 1001))
    plain, data = read_clip(path), path.read_bytes()
    assert b"Cafe roof" in data
    path.write_bytes(data.replace(b"Cafe roof", "Café roof".encode("latin-1")))
    assert np.array_equal(read_clip(path).planes, plain.planes)
    assert plain.frames_per_s == Fraction(30000, 1001)


def greys(count):
    return np.broadcast_to(
        8 * np.arange(count, dtype=np.uint8)[:, None, None, None], (count, 32, 32, 3)
    )


def shown(clip):
    return [round(clip.rgb(index).mean() / 8) for index in range(len(clip.planes))]


@pytest.mark.parametrize("suffix", ["mp4", "mkv", "avi", "ts", "h264"])
def test_every_container_gives_each_frame_once_and_in_order(tmp_path, suffix):
    path = save(tmp_path / f"clip.{suffix}", greys(30), rate=Fraction(30000, 1001))
    assert shown(read_clip(path)) == list(range(30))


def test_a_clip_of_variable_rate_keeps_its_timing(tmp_path):
    path = save(tmp_path / "phone.mkv", greys(8), ticks=[0, 1, 2, 3, 6, 7, 20, 21])
    assert shown(read_clip(path, seconds=1)) == [0, 1, 2, 3, 3, 3, 4, 5, 5, 5]


def test_a_rate_that_headers_use_up_is_refused(tmp_path):
    clip = read_clip(save(tmp_path / "fast.mp4", greys(3), rate=500))
    with pytest.raises(ValueError, match="500 frames a second"):
        encode(clip, bit_rate_bps=20e3)


@pytest.mark.parametrize("measure", [psnr_db, ssim, vqm])
@pytest.mark.parametrize("shapes", [[(32, 32), (8, 8)], [(32, 32), (1, 32)], [(16, 32, 32)] * 2])
def test_frames_that_do_not_match_are_refused(measure, shapes):
    with pytest.raises(ValueError, match="height, width"):
        measure(*(np.zeros(shape, np.uint8) for shape in shapes))


@pytest.mark.parametrize("content", [b"", b"x_m,y_m\n1,2\n", None])
def test_a_file_that_is_no_video_is_named(tmp_path, content):
    path = tmp_path / "clip.mp4"
    if content is not None:
        path.write_bytes(content)
    with pytest.raises(ValueError, match=r"clip\.mp4"):
        read_clip(path)


def test_a_playlist_cannot_lead_to_another_file(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    save(tmp_path / "other.mkv", np.zeros((2, 32, 32, 3), np.uint8))
    (tmp_path / "list.ffconcat").write_text("ffconcat version 1.0\nfile other.mkv\n")
    with pytest.raises(ValueError, match="cannot be read"):
        read_clip("list.ffconcat")


def test_a_film_with_sound(outside_data):
    clip = read_clip(outside_data / "video" / "bigbuckbunny.mp4", seconds=0.4)
    assert clip.luma.shape == (10, 198, 352)
    assert receive(encode(clip), 0, rng=np.random.default_rng(0)).ssim.min() > 0.9
