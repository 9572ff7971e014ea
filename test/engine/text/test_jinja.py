"""Each part of the template language gives what Jinja gives, and no template runs without end."""

import pytest
from jinja2 import TemplateError
from text_probe import TextError

MESSAGES = [{"role": "user", "content": "hi"}]
VARIABLES = {
    "text": " Grüße, wide\tWORLD 😀\n",
    "numbers": [3, 1, 2, 1],
    "fields": {"b": 1, "a": [True, None, 0.5], "items": "it's", "é": {}},
    "people": [{"name": "bo", "age": 30}, {"name": "Cy", "age": 4}, {"name": "al"}],
}

# One case a line. The expressions are printed.
EXPRESSIONS = r"""
1 + 2 * 3 - 4, 7 / 2, 4 / 2, -7 // 2, -7 % 3, 7.5 % -2, 2 ** 10, 2 ** -1, -2 ** 2, 1_000, true + 1
1e15, 1e16, 1.5e-5, 0.0001, 0.1 + 0.2, -0.0, 123456789.125
1 < 2 < 3, 1 < 3 < 2, 1 == 1.0, "a" >= "b", [1, 2] < [1, 3], (1, 2) == [1, 2], fields != fields
0 or "x", 1 and [], not [], not 1 == 2, missing or none, "y" if missing, 1 if 0 else 2 if 0 else 3
"ü" in text, 4 not in numbers, "a" in fields, 1 in missing, "a" ~ 1 ~ none ~ missing
"ab" * 2, 2 * [0], numbers + [5], "a" "b", (1,), (), {"a": {"b": 1}}, {1: 2, 1: 3}
"\n\t\\ \x41 \u00e9 \U0001F600 \101 \q \' é", 'say "it\'s"', "\x00\xa0\u200b"
text[3], text[-2], text[1:6], text[::-1], text[-3:], text[99:], text[99], text[8:2:-2]
numbers[1:], numbers[:-1], numbers[::2], numbers[-9:9], numbers[9], numbers.0, people.1.name
fields, fields["items"], fields.nothing, fields.b.c, none.a, fields.get("z"), fields.get("z", 2)
fields.keys() | list, fields.values() | list, fields.items() | list, fields | items | list
text.strip(), text.lstrip(), text.rstrip("\n😀"), text.upper(), text.lower(), text.title()
text.split(), text.split(None, 1), text.split("e"), text.rsplit("e", 1), text.rsplit(None, 1)
"a\r\nb\n\nc".splitlines(), "a\nb".splitlines(true), text.partition(","), text.rpartition("?")
text.find("e"), text.rfind("e"), text.find("e", 7), text.find("?"), text.count("e"), text.index("W")
text.startswith(" G"), text.endswith(("x", "\n")), text.removeprefix(" "), text.removesuffix("x")
text.replace("e", "ee"), text.replace("e", "", 1), "ab".replace("", "-"), "-".join(["a", "b"])
"12".isdigit(), "".isdigit(), "é".isalpha(), "a1".isalnum(), " ".isspace(), "A1".isupper()
"aB".capitalize(), numbers.index(2), numbers.count(1), numbers.copy()
"{} {}".format(1, "a"), "{1}{0}{{".format("a", "b"), "{x:>5}|{y:.2f}".format(x="a", y=1)
"%s=%03d %r %.1f%%" % ("a", 7, "b", 2.25), "%-4s|" % "a", "%s %s" | format(1, none)
text | length, fields | count, missing | length, text | trim, "xax" | trim("x"), 5 | trim
text | upper, text | lower, text | title, text | capitalize, text | replace("e", 3), text | reverse
missing | default("d"), none | default("d"), "" | d("d", true), missing | string, none | string
"12" | int, "1.9" | int, "x" | int(7), "ff" | int(base=16), -1.9 | int, "1.5" | float, none | float
-3 | abs, 2.5 | round, 2.675 | round(2), 2.1 | round(0, "ceil"), 7 | round
numbers | first, numbers | last, [] | first, "ab" | list, numbers | reverse | list, numbers | sum
numbers | sort, numbers | sort(reverse=true), numbers | unique | list, numbers | min, numbers | max
people | sort(attribute="name"), people | join(", ", "name"), people[:2] | sum("age")
fields | dictsort, {"a": 2, "b": 1} | dictsort(by="value"), people[:2] | max(attribute="age")
people | map(attribute="age", default=0) | list, ["a "] | map("trim") | map("upper") | join
numbers | select("odd") | list, numbers | reject("gt", 1) | list, [0, 1] | select | list
people | selectattr("age") | list, people | rejectattr("name", "in", ["al"]) | list
people | selectattr("age", "defined") | first, "y" if [] | select else "n", none | select | list
"a\n\nb\n" | indent, "a\n\nb" | indent(2, true), "a\n\nb" | indent("> ", blank=true)
"<a href='x'>&\"" | e | string ~ "", "<" | safe ~ ""
fields | tojson, fields | tojson(indent=2), fields | tojson(sort_keys=true), [] | tojson(indent=1)
text | tojson(ensure_ascii=true), fields | tojson(separators=(",", ":")), "\x01\x7f\b<" | tojson
missing is defined, missing is undefined, none is none, 1 is not none, text is string, 1 is true
fields is mapping, text is iterable, 1 is iterable, none is iterable, fields is sequence
true is number, true is integer, 1.0 is float, false is boolean, false is false, range is callable
3 is odd, 3 is even, 6 is divisibleby 3, 1 is eq(1), 1 is in numbers, none is sameas none
"ab" is lower, "ab" is upper, 1 is ne 2, 1 is le 1, 1 is lessthan 0
range(3) | list, range(5, 0, -2) | list, dict(a=1), dict(fields, b=2), range(*[1, 3]) | list
namespace({"a": 1}, b=2).b, dict(**fields), tools, documents, add_generation_prompt
""".strip().splitlines()

STATEMENTS = r"""
{% for n in numbers %}{{ loop.index, loop.revindex, loop.revindex0, loop.length }}{% endfor %}
{% for n in numbers %}{{ loop.previtem }}<{{ loop.nextitem }}{{ loop.cycle("a", "b") }}{% endfor %}
{% for n in numbers if n > 1 %}{{ n }}{{ loop.last }}{% else %}none{% endfor %}
{% for n in missing %}{{ n }}{% else %}none{% endfor %}{% for c in "é😀" %}{{ c }},{% endfor %}
{% for n in numbers %}{% if n == 1 %}{% continue %}{% endif %}{{ n }}{% endfor %}
{% for n in numbers %}{% if n == 1 %}!{% elif n == 2 %}{% break %}{% endif %}{{ n }}{% endfor %}
{% for a, (b, c) in [(1, (2, 3))] %}{{ a, b, c }}{% endfor %}
{% for a in "xy" %}{% for k in fields %}{{ loop.index, k }}{% endfor %}{{ loop.index }}{% endfor %}
{% set x = 1 %}{% for n in numbers %}{{ x }}{% set x = x + n %}{{ x }}{% endfor %}{{ x }}
{% if true %}{% set x = 1 %}{% endif %}{{ x }}{% set a, b = 1, 2 %}{{ b }}
{% set x %} a {{ 1 }}{% endset %}[{{ x }}]{% set y | trim | upper %} b {% endset %}[{{ y }}]
{% filter upper %}a{{ text }}{% endfilter %}{% generation %}b{% endgeneration %}
{% macro m(a, b=a + 1, c=none) %}{{ a, b, c }}{% endmacro %}{{ m(1) }}{{ m(1, c=3) | length }}
{% macro down(n) %}{{ n }}{{ down(n - 1) if n }}{% endmacro %}{{ down(20) }}
{% macro m(a) %}{{ late }}{{ a is defined }}{% endmacro %}{% set late = 1 %}{{ m() }}
{% raw %}{{ kept }} {% if %}{% endraw %}{# {{ dropped }} #}{ {{ "}}" }} }
""".strip().splitlines()

WHITE_SPACE = [
    "a\n  {% if true %}\n  b\n  {% endif %}\nc\n",
    "a \n {%- if true -%} \n b {{- ' c ' -}} \n{% endif %}\n\n",
    "a\n  {%+ if true +%}\nb {% endif %} \n  {{ 1 }}\n  {# note #}\n  {#- note -#}  c",
    "  {% set a = 1 %}  {% set b = 2 %}\r\n\t{% raw %}\n x\n  {% endraw %}\ny\r\n",
]

FAULTS = r"""
{{ missing.a }}
{{ missing + "a" }}
{{ "a" + 1 }}
{{ "a" + none }}
{{ 1 / 0 }}
{{ 1 < "a" }}
{{ 1 in none }}
{{ none | length }}
{{ missing | tojson }}
{{ numbers.append(1) }}
{{ fields.update({}) }}
{{ text.__class__.__mro__ }}
{{ text | no_such_filter }}
{{ text is no_such_test }}
{{ range(100001) }}
{% for a in none %}{% endfor %}
{% set a, b = [1] %}
{% set fields.b = 2 %}
{% macro m() %}{% endmacro %}{{ m(1) }}
{% if true %}
{% endif %}
{% break %}
{{ 1 +
{{ "a }}
{# a
""".strip().splitlines()


@pytest.fixture
def expected(transformers_tokenizer):
    return lambda template: transformers_tokenizer.apply_chat_template(
        MESSAGES, chat_template=template, tokenize=False, **VARIABLES
    )


@pytest.mark.filterwarnings("ignore:invalid escape sequence")
@pytest.mark.parametrize(
    "template", [*("{{ " + each + " }}" for each in EXPRESSIONS), *STATEMENTS, *WHITE_SPACE]
)
def test_the_output_is_jinjas(probe, expected, template):
    assert probe.render(MESSAGES, template, **VARIABLES) == expected(template)


@pytest.mark.parametrize("template", FAULTS)
def test_what_fails_in_jinja_fails_with_its_line(probe, expected, template):
    with pytest.raises((TemplateError, TypeError, ValueError, ArithmeticError, SyntaxError)):
        expected(template)
    with pytest.raises(TextError, match="line 3: "):
        probe.render(MESSAGES, "\n\n" + template, **VARIABLES)


@pytest.mark.parametrize(
    ("template", "name"),
    [
        ("{% include 'other' %}", '"include"'),
        ("{% call m() %}{% endcall %}", '"call"'),
        ("{% for a in b recursive %}{% endfor %}", '"recursive"'),
        ("{{ 'a' | wordwrap }}", 'no filter named "wordwrap"'),
        ("{{ 'a'.zfill(3) }}", 'method named "zfill"'),
        ("{{ 2 ** 64 }}", "outgrows 64 bits"),
    ],
)
def test_what_is_not_handled_is_refused_by_name(probe, template, name):
    with pytest.raises(TextError, match=name):
        probe.render(MESSAGES, template)


def repeated(start, step, end=""):
    loop = "{% for _ in range(100000) %}{% set ns.a = " + step + " %}{% endfor %}"
    return "{% set ns = namespace(a=" + start + ") %}" + loop + end


ENDLESS = {
    "loops": ("{% for a in range(99999) %}" * 3 + "{% endfor %}" * 3, "steps"),
    "recursion": ("{% macro m() %}{{ m() }}{% endmacro %}{{ m() }}", "512 levels"),
    "doubled text": (repeated("'a'", "ns.a ~ ns.a"), "limit is 67108864"),
    "nested lists": (repeated("[]", "[ns.a]"), "128 levels"),
    "shared lists": (
        "{% set a = [0] %}" + "{% set a = [a, a] %}" * 100 + "{{ a == a }}",
        "steps",
    ),
    "repeated text": ("{{ 'a' * 10 ** 15 }}", "steps"),
    "repeated list": ("{{ [0] * 10 ** 15 }}", "steps"),
    "wide format": ("{{ '%999999999d' % 1 }}", "3 digits"),
    "brackets": ("{{ " + "(" * 50_000 + " }}", "128 levels"),
    "blocks": ("{% if a %}" * 10_000, "128 levels"),
    "signs": ("{{ " + "-" * 50_000 + "1 }}", "128 levels"),
    "sums": ("{{ 1" + " + 1" * 20_000 + " }}", "512 levels"),
    "filters": ("{{ 1" + " | abs" * 20_000 + " }}", "512 levels"),
}


@pytest.mark.timeout(120)
@pytest.mark.parametrize("name", ENDLESS)
def test_a_template_without_bounds_meets_a_limit(probe, name):
    template, limit = ENDLESS[name]
    with pytest.raises(TextError, match=limit):
        probe.render(MESSAGES, template)
    assert probe.render(MESSAGES, "{{ 1 + 1 }}") == "2"
