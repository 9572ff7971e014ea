"""Varied strings to tokenize, the same on every run."""

import random
import unicodedata

PROSE = [
    "The quick brown fox doesn't jump; it's tired, and they've said we'll wait. I'M SURE HE'D GO.",
    "Größere Füchse schlafen. L'été à Besançon coûte 1 234,56 €. ¿Qué pasó, señor?",
    "Tiếng Việt có nhiều dấu. İstanbul'da ılık yağmur. Zażółć gęślą jaźń.",
    "Лиса спит под старым дубом. Η αλεπού κοιμάται στον ΚΗΠΟ ΜΑΣ. Աղվեսը քնում է։ მელას სძინავს.",
    "الثعلب نائم تحت الشجرة ١٢٣٤. השׁוּעָל ישן. روباه می\u200cخوابد.",
    "लोमड़ी सो रही है १२३। শিয়াল ঘুমাচ্ছে। நரி தூங்குகிறது. నక్క నిద్రిస్తోంది.",
    "สุนัขจิ้งจอกกำลังหลับ ཝ་མོ་ཉལ། ကြောင်အိပ်နေတယ် កញ្ជ្រោងដេក ቀበሮው ተኝቷል።",
    "狐狸在树下睡觉，已经三个小时了。キツネは木の下で寝ています。ｷﾂﾈ　여우가 자고 있어요. 𠮷野家",
]
CODE = [
    "def area(r: float) -> float:\n    return 3.14159 * r ** 2  # approx\n\n\n",
    'for (int i = 0; i < 0x1F; ++i) {\r\n\tprintf("%d\\n", a[i]->b);\r\n}\r\n',
    '{"id": 1234567890, "tags": ["a_b", null], "url": "https://example.com/?q=a%20b#c"}',
    "<ul class='x'>\n  <li>&amp;</li>\n</ul> SELECT * FROM t WHERE a<>1; $\\frac{1}{2}$",
]
EMOJI = ["😀", "👩\u200d👩\u200d👧", "👍🏽", "🇧🇷", "❤\ufe0f", "1\ufe0f\u20e3", "🫠", "☃", "𝔘𝔫𝔦"]
SPACES = [
    *" \t\n\r\v\f\x00\x1c\x1f\x7f\x85\xa0\xad\u1680\u180e\u2003\u200b\u2028\u2029\u202f\u3000",
    *["\ufeff", "  ", "   ", " " * 17, "\n\n", "\r\n", " \n ", "\t\t", " \n\n  \n"],
]
ODDITIES = [
    *["'s", "'S", "'ſ", "'LL", "'re", "''d", "’s", "7", "42", "1000000", "½", "²", "Ⅷ", "ǅ", "ß"],
    *["e\u0301", "a\u0323\u0307", "a\u0307\u0323", "\u0301", "\u1112\u1161\u11ab", "가\u11a7"],
    *["\u212b", "ﬁ", "\ufdfa", "\ufffd", "\uffff", "\ue000", "\U0010ffff", "▁", "▁▁", "Ġ", "Ċ"],
    *["<0x41>", "<|", "|>", "<", "...", "!!!\n", "/\n/", "camelCaseURL", "-" * 40, "a" * 70],
]


def assigned_characters():
    """Those of Unicode 3.2, which every library here knows, whatever its version."""
    category = unicodedata.ucd_3_2_0.category
    return [chr(code) for code in range(0x20100) if category(chr(code)) not in ("Cn", "Co", "Cs")]


CHARACTERS = assigned_characters()


def sample_strings(count, special_tokens=(), seed=0):
    chance = random.Random(seed)
    specials = [*special_tokens, *(token[:-1] for token in special_tokens)] or [""]

    def excerpt():
        source = chance.choice(PROSE + CODE)
        start = chance.randrange(len(source))
        return source[start : start + chance.randint(1, 30)]

    def neighbours():
        start = chance.randrange(chance.choice([9000, len(CHARACTERS)]))
        return "".join(chance.choices(CHARACTERS[start : start + 40], k=chance.randint(1, 6)))

    def one_of(pool):
        return lambda: chance.choice(pool)

    makers = [
        excerpt,
        excerpt,
        neighbours,
        *map(one_of, [EMOJI, SPACES, [" "], ODDITIES, specials]),
    ]
    strings = dict.fromkeys(["", *PROSE, *CODE, *EMOJI, *SPACES, *ODDITIES, *specials])
    while len(strings) < count:
        strings["".join(chance.choice(makers)() for _ in range(chance.randint(2, 12)))] = None
    return list(strings)
