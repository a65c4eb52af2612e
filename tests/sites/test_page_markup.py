"""Which pictures of a page lack alt text, what is known of them, and the bytes that are written."""

import pytest

from hf_prompt_caption.sites.page import Page
from hf_prompt_caption.sites.placeholders import is_placeholder


@pytest.fixture
def page(tmp_path):
    def make(name, content):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return Page(tmp_path / name)

    return make


def filled(page, text="New"):
    return page.filled({image: text for image in page.lacking if not image.obstacle})


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("<img src=a.png>", '<img src=a.png alt="New">'),
        ('<IMG\r\n SRC="a.png"/>', '<IMG\r\n SRC="a.png" alt="New"/>'),
        ("<img src=a.png title=>", '<img src=a.png alt="New" title=>'),
        ("<img ALT = image src=a.png>", '<img ALT = "New" src=a.png>'),
        ("<img alt='a.png' alt=x src=a.png>", "<img alt='New' alt=x src=a.png>"),
        ('\ufeffé😀\r\r\n<img title="a>b" src=a.png>', '\ufeffé😀\r\r\n<img title="a>b" src=a.png alt="New">'),
        ('<img srcset="a.png 1x, b.png 2x">', '<img srcset="a.png 1x, b.png 2x" alt="New">'),
        ("<picture><source srcset=a.png><img></picture>", '<picture><source srcset=a.png><img alt="New"></picture>'),
        ("<table><td><img src=a></td><img src=b>", '<table><td><img src=a alt="New"></td><img src=b alt="New">'),
        ("<noscript><img src=a.png></noscript>", '<noscript><img src=a.png alt="New"></noscript>'),
        ("<img src=a.png aria-labelledby=none>", '<img src=a.png alt="New" aria-labelledby=none>'),
        ('<p aria-hidden=false><img src=a aria-label="">', '<p aria-hidden=false><img src=a alt="New" aria-label="">'),
        ("<nav aria-label=Main><img src=a.png>", '<nav aria-label=Main><img src=a.png alt="New">'),
        ("{% if a %}<img src=a.png>{% endif %}", '{% if a %}<img src=a.png alt="New">{% endif %}'),
    ],
)
def test_html_gains_alt_text(page, old, new):
    assert filled(page("a.html", old)) == new.encode()


@pytest.mark.parametrize(
    "markup",
    [
        '<img src=a.png alt=""><img alt src=a.png><img src=a.png alt="A dog">',
        "<!-- <img src=a.png> --><textarea><img src=a.png></textarea><title><img src=a.png></title>",
        "<script>'<img src=a.png>'</script><style>/* <img src=a.png> */</style><p title='<img src=a.png>'>",
        "<img src=a.png aria-label=Dog><img src=a.png alt=image role=presentation><img src=a.png role=none>",
        "<img src=a.png aria-labelledby='none name'><p id=name>A dog</p>",
        "<img src=a.png aria-hidden=TRUE><div aria-hidden=true><p><img src=a.png></div>",
        "<a href=/ aria-label=Home><span><img src=a.png></span></a>",
    ],
)
@pytest.mark.parametrize("name", ["a.html", "a.md"])
def test_these_need_none(page, name, markup):
    assert page(name, markup).lacking == []


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ('é ![](a.png "T") ![ ](<a b.png>)', 'é ![New](a.png "T") ![New](<a b.png>)'),
        ("[![*image*](a.png)](b.html)", "[![New](a.png)](b.html)"),
        (
            "![][r] ![image] ![Image][]\n\n[r]: a\n[image]: b",
            "![New][r] ![New][image] ![New][Image]\n\n[r]: a\n[image]: b",
        ),
        ("> ![alt\r\n> text](a.png)", "> ![New](a.png)"),
        ("> x <img\r\n> src=a.png\r\n> width=3> y", '> x <img\r\n> src=a.png alt="New"\r\n> width=3> y'),
        ("> <div>\r\n> <img src=a.png\r\n> width=3>", '> <div>\r\n> <img src=a.png alt="New"\r\n> width=3>'),
        ("-\t<div>\n\t\t<img src=a.png alt=photo>", '-\t<div>\n\t\t<img src=a.png alt="New">'),
        ("\ufeff---\nx: ![](a.png)\n---\n![](a.png)", "\ufeff---\nx: ![](a.png)\n---\n![New](a.png)"),
        ("a\n\n---\n![](a.png)\n---\n", "a\n\n---\n![New](a.png)\n---\n"),
        ("```\r![](a.png)\r```\r![](a.png)", "```\r![](a.png)\r```\r![New](a.png)"),
        ("!!! note\n\n    ![](a.png)\n\n        ![](a.png)", "!!! note\n\n    ![New](a.png)\n\n        ![](a.png)"),
        ("a[^1]\n\n[^1]: ![](a.png)", "a[^1]\n\n[^1]: ![New](a.png)"),
    ],
)
def test_markdown_gains_alt_text(page, old, new):
    assert filled(page("a.md", old)) == new.encode()


@pytest.mark.parametrize(
    "markup",
    [
        "`![](a.png)` `<img src=a.png>` \\![](a.png) ![][none] ![A dog](a.png) `{{< figure >}}`",
        "    ![](a.png)\n\n~~~\n<img src=a.png>\n~~~",
        "<!--\n\n![](a.png)\n\n-->",
        '<div aria-hidden="true">\n\n![](a.png)\n\n</div>',
        '![](a.png){fig-alt="A dog"} ![](a.png){: role="presentation"}',
        "```{image} a.png\n:alt: A dog\n```",
    ],
)
def test_this_markdown_needs_none(page, markup):
    assert page("a.md", markup).lacking == []


@pytest.mark.parametrize(
    ("name", "markup"),
    [
        ("a.html", '<img src="{{ photo }}">'),
        ("a.html", "<img src=a.png {% if a %}alt=b{% endif %}>"),
        ("a.html", '<img src=a.png :alt="name">'),
        ("a.html", '<img src="<?php echo $a ?>">'),
        ("a.html", """{{ "<img src='a.png'>" | safe }}"""),
        ("a.md", "![]({{ site.url }}/a.png)"),
        ("a.md", "![]({{site.url}}/a.png)"),
        ("a.md", "{% highlight html %}\n<img src=a.png>\n{% endhighlight %}"),
        ("a.md", '{{< figure src="a.png" >}}'),
        ("a.md", "![[a.png]]"),
        ("a.md", "```{figure} a.png\n```"),
    ],
)
def test_a_templates_picture_is_known_as_one(page, name, markup):
    assert ["template" in image.obstacle for image in page(name, markup).lacking] == [True]


@pytest.mark.parametrize(
    ("name", "markup", "contexts"),
    [
        ("a.html", "\ufeff<title>Zoo</title><img src=a><h1>Bears</h1><p><img src=a>", ["Zoo", "Bears"]),
        ("a.html", "<h1>Zoo</h1><figure><img src=a title=Bo><figcaption>A <b>cub</b>.</figure>", ["A cub. Bo. Zoo"]),
        ("a.html", "<div><img src=a><h3>Ann</h3></div><div><img src=b><h3>Bo</h3></div>", ["Ann", "Bo"]),
        ("a.md", "---\ntitle: 'Zoo'\n---\n![](a)\n\n## *Big* `bears`\n\n<img src=a>", ["Zoo", "Big bears"]),
        ("a.md", '<figure>\n\n![](a "Bo")\n\n<figcaption>A cub</figcaption></figure>', ["A cub. Bo"]),
    ],
)
def test_context(page, name, markup, contexts):
    assert [image.context for image in page(name, markup).images] == contexts


@pytest.mark.parametrize(
    ("declared", "codec", "word", "written"),
    [
        ("utf-8", "utf-8", "Café", "é猫"),
        ("iso-8859-1", "cp1252", "Café", "&#233;&#29483;"),
        ("shift_jis", "cp932", "表①", "&#233;&#29483;"),
        ("utf-16", "utf-16", "Café", "é猫"),
        ("", "ascii", "Cafe", "&#233;&#29483;"),
        ("", "utf-8", "Café", "é猫"),
    ],
)
def test_a_page_keeps_its_encoding(page, declared, codec, word, written):
    start = f'<meta charset="{declared}"><h1>{word}</h1><img src=a.png'
    read = page("a.html", f"{start}>".encode(codec))
    assert read.images[0].context == word
    assert filled(read, "é猫") == f'{start} alt="{written}">'.encode(codec)


def test_text_cannot_become_markup_or_a_templates_tag(page):
    text = """"'><b> {{ a }} [b]\\ | *c*"""
    assert filled(page("a.html", "<img alt='image'>"), text) == (
        b"<img alt='&quot;&#39;&gt;&lt;b&gt; &#123;&#123; a &#125;&#125; [b]\\ &#124; *c*'>"
    )
    assert filled(page("a.md", "![](a)"), text) == (
        b"""!["'&gt;&lt;b&gt; &#123;&#123; a &#125;&#125; \\[b\\]\\\\ &#124; \\*c\\*](a)"""
    )


def test_a_page_that_would_read_differently_is_refused(page):
    with pytest.raises(ValueError, match="would read differently"):
        filled(page("a.html", "<picture><source srcset=a.png><image></picture>"))


@pytest.mark.parametrize(
    "alt",
    "image|Image 2|Alt text|IMG_0042|DSC01234|image-20240102|old/b.JPG|Red panda_2.png|Red panda_2|图片|"
    "Screenshot 2024-01-02 at 10.11.12 AM|Screen Shot 2020-01-02 at 1.02.03.png|enter image description here".split(
        "|"
    ),
)
def test_placeholders(alt):
    assert is_placeholder(alt, "/img/Red%20panda_2.png?v=1")


@pytest.mark.parametrize(
    ("alt", "source"),
    [
        ("", "a.png"),
        ("GitHub", "GitHub.png"),
        ("twitter", "twitter.svg"),
        ("Coca-Cola", "Coca-Cola.png"),
        ("Firefox logo", "firefox-logo.png"),
        ("Image of a dog", "a.png"),
        ("The dialog for saving a.png", "a.png"),
        ("2024", "a.png"),
    ],
)
def test_what_a_person_may_have_meant_is_no_placeholder(alt, source):
    assert not is_placeholder(alt, source)
