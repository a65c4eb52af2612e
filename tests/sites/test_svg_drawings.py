import base64
from urllib.parse import quote

import pytest
from PIL import Image

from hf_prompt_caption.processing.images import load_image
from hf_prompt_caption.sites import svg

RED, WHITE = (255, 0, 0), (255, 255, 255)


def drawing(content, size='viewBox="0 0 20 10"'):
    return f'<svg xmlns="http://www.w3.org/2000/svg" xmlns:x="http://www.w3.org/1999/xlink" {size}>{content}</svg>'


@pytest.fixture
def load(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Image.new("RGB", (20, 10), RED).save("red.png")

    def rendered(markup, codec="utf-8"):
        (tmp_path / "a.svg").write_text(markup, encoding=codec)
        with svg.reading_svg():
            return load_image(tmp_path / "a.svg")

    return rendered


@pytest.mark.parametrize("codec", ["utf-8", "utf-8-sig", "utf-16"])
def test_styles_entities_and_references_within_the_file_are_drawn(load, codec):
    content = '<style>rect {fill: &c;}</style><defs><rect id="a" width="20" height="10"/></defs><use x:href="#a"/>'
    image = load(f'<!DOCTYPE svg [<!ENTITY c "red">]>{drawing(content)}', codec)
    assert (image.size, image.getpixel((500, 250))) == ((1024, 512), RED)


def test_a_huge_drawing_is_drawn_small(load):
    assert load(drawing("", 'width="900000mm" height="900000mm"')).size == (1024, 1024)


def test_an_embedded_picture_is_drawn(load, tmp_path):
    data = base64.b64encode((tmp_path / "red.png").read_bytes()).decode()
    assert load(drawing(f'<image href="data:image/png;base64,{data}"/>')).getpixel((500, 250)) == RED


def test_no_other_file_is_drawn(load, tmp_path):
    red = tmp_path / "red.png"
    linked = f'<image width="20" height="10" href="{red}"/>'
    content = (
        f'{linked}<image x:href="{red}"/><image href="red.png"/>'
        f'<filter id="f"><feImage href="{red}"/></filter><rect width="20" height="10" filter="url(#f)"/>'
        f'<image width="20" height="10" href="data:image/svg+xml,{quote(drawing(linked))}"/>'
    )
    assert load(drawing(content)).getcolors() == [(1024 * 512, WHITE)]


def test_a_damaged_or_large_drawing_is_refused(load, monkeypatch):
    with pytest.raises(ValueError, match=r"a\.svg .* not well-formed"):
        load("<svg><g></svg>")
    monkeypatch.setattr(svg, "MAX_SVG_BYTES", 10)
    with pytest.raises(ValueError, match="may have up to"):
        load(drawing(""))


def test_pillow_is_left_as_it_was(load):
    load(drawing(""))
    with pytest.raises(ValueError, match="an SVG drawing"):
        load_image("a.svg")
