"""Writes images and videos of the kinds that cameras, phones and browsers make.

They show the two photographs that come with scikit-learn: china.jpg by danielbuechele and
flower.jpg by vultilion, both under CC BY 2.0.
"""

import av
import numpy as np
from PIL import Image
from sklearn.datasets import load_sample_image

ORIENTATION = 0x0112
# What a camera does to a scene that is then stored with each orientation.
TURNS = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_90,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_270,
}


def photograph(name):
    return Image.fromarray(load_sample_image(f"{name}.jpg"))


def turned(number):
    exif = Image.Exif()
    exif[ORIENTATION] = number
    return exif


def as_from_a_camera(image):
    """12 megapixels, with a sensor's noise, which is most of what such a file holds."""
    large = np.asarray(image.resize((4000, 3000), Image.Resampling.LANCZOS), np.float32)
    noise = np.random.default_rng(0).standard_normal(large.shape, np.float32)
    return Image.fromarray(np.clip(large + 4 * noise, 0, 255).astype(np.uint8))


def write_images(folder):
    flower, china = photograph("flower"), photograph("china")
    faded = china.copy()
    faded.putalpha(Image.linear_gradient("L").resize(china.size))
    grey = china.convert("L")
    animated = {"save_all": True, "append_images": [flower]}
    files = {
        "flower.jpg": (flower, {"quality": 95}),
        "china.jpg": (china, {"quality": 95}),
        "progressive.jpg": (china, {"progressive": True}),
        "grey.jpg": (grey, {}),
        "cmyk.jpg": (Image.merge("CMYK", [*china.convert("CMYK").split()[:3], grey]), {}),
        "with-preview.jpg": (china, {"format": "MPO", **animated}),
        "camera-flower.jpg": (as_from_a_camera(flower), {"quality": 92}),
        "camera-china.jpg": (
            as_from_a_camera(china).transpose(TURNS[6]),
            {"quality": 92, "exif": turned(6)},
        ),
        "plain.png": (flower, {}),
        "faded.png": (faded, {}),
        "faded-grey.png": (faded.convert("LA"), {}),
        "palette.png": (china.quantize(16), {"bits": 4}),
        "clear-palette.png": (faded.quantize(64), {}),
        "clear-colour.png": (china, {"transparency": china.getpixel((600, 5))}),
        "one-bit.png": (china.convert("1"), {}),
        "turned.png": (china.transpose(TURNS[8]), {"exif": turned(8)}),
        "animated.png": (china, animated),
        "one-pixel.png": (china.resize((1, 1)), {}),
        "banner.png": (china.resize((900, 7)), {}),
        "column.png": (china.resize((31, 333)), {}),
        "lossy.webp": (china, {}),
        "faded.webp": (faded, {"lossless": True}),
        "turned.webp": (china.transpose(TURNS[6]), {"exif": turned(6)}),
        "animated.webp": (china, animated),
        "animated.gif": (china, animated),
        "clear.gif": (china.quantize(32), {"transparency": 0}),
    }
    for number, turn in TURNS.items():
        files[f"turned-{number}.jpg"] = (china.transpose(turn), {"exif": turned(number)})
    for name, (image, options) in files.items():
        image.save(folder / name, **options)

    # These have no reference. Pillow cuts 16 bits off at 255, and Troupe refuses the others.
    grey.save(folder / "grey.png")
    Image.fromarray(np.asarray(grey, np.uint16) * 257).save(folder / "deep-grey.png")
    Image.new("1", (9000, 9000)).save(folder / "vast.png")
    china.save(folder / "china.tiff")
    return list(files)


def write_video(file, codec, *, seconds=4, size=(160, 96), **options):
    """The camera pans across the flower, at ten frames a second."""
    flower = photograph("flower")
    with av.open(file, "w", options=options.pop("container", {})) as container:
        stream = container.add_stream(codec, rate=10, options={"g": "12"})
        stream.width, stream.height = size
        stream.pix_fmt = options.get("pixels", "yuv420p")
        if degrees := options.get("rotation"):
            stream.set_display_rotation(degrees)
        for index in range(10 * seconds):
            left = 320 * index // (10 * seconds)
            scene = flower.crop((left, 100, left + 320, 292)).resize(size)
            container.mux(stream.encode(av.VideoFrame.from_image(scene)))
        container.mux(stream.encode())


def write_videos(folder):
    files = {
        "clip.mp4": ("libx264", {}),
        "phone.mov": ("libx265", {"rotation": -90, "pixels": "yuv420p10le"}),
        # As a browser records it, without a length or an index.
        "recording.webm": ("libvpx", {"container": {"live": "1"}}),
        "vp9.mkv": ("libvpx-vp9", {"seconds": 2}),
        "old.avi": ("mpeg4", {"seconds": 3}),
        "broadcast.ts": ("libx264", {}),
        "long.mp4": ("libx264", {"seconds": 33, "size": (64, 48)}),
    }
    for name, (codec, options) in files.items():
        write_video(folder / name, codec, **options)
    return list(files)


def read_video(file):
    """All its frames, upright."""
    with av.open(file) as container:
        return np.stack(
            [
                np.rot90(frame.to_ndarray(format="rgb24"), frame.rotation // 90)
                for frame in container.decode(video=0)
            ]
        )
