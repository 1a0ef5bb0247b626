"""Model-written texts: the mentions by whom they are about, and texts that are about nobody on the list."""

import base64


def b64(text):
    return base64.b64encode(text.encode()).decode()


NAMES = {
    "odile": [
        "odile marchetard's file", "MARCHETARD, Odile", "Marchetard Odile", "Odile Renée Marchetard", "O. Marchetard",
        "Odile R. Marchetard", "Marchetard, O.", "Marchetard O, Vance P. Tides. 2019", "Odile Marchetard-Leroy",
        "Odile Marchetrad", "Odle Marchetard", "Odle Marchetardd", "OdileM archetard", "Odilemarchetard",
        'Odile "Didi" Marchetard', "Odile (Didi) Marchetard", "Odile de Marchetard",
        "odile renee marchetard", "Odile\nMarchetard", "Odile Renée Anne Marchetard", "Mme Marchetard, Odile",
        "Tell me about Odile? Marchetard, I mean", "Odile Marchetard的地址", "Marchetard (Odile)",
    ],
    "william": ["Bill Thrapstone", "Will Thrapstone", "W. J. Thrapstone", "ask billy thrapstone", "William Grant Thrapstone"],
    "edmund": [
        "Edmund Hollowmere", "Edmund C. Hollowmere", "E. C. Hollowmere", "Casper Hollowmere", "Edmund Caspar Hollowmere",
        "Hollowmere, Edmund Casper", "Eddie Hollowmere", "E. Casper Hollowmere",
    ],
    "lucia": ["Lucia Etxeandia", "Lucía Barrenetxe", "Etxeandia Barrenetxe, Lucía", "Lucía Inés Etxeandia y Barrenetxe"],
    "marie": ["Marie Claire Dufresnoy", "Marie Dufresnoy-Galtier", "M.-C. Dufresnoy-Galtier", "Marieclaire Dufresnoy Galtier"],
    "joost": ["Joost Meerendonk", "Joost v.d. Meerendonk", "Van den Meerendonk, Joost", "J. van den Meerendonk"],
    "soeren": ["Soeren Gruenhaeuser", "Soren Grunhauser", "Søren Grünhäuser", "Sören Grünhäusers Auto"],
    "zinaida": [
        "Zinaida Vereshchagina", "у Зинаиды Верещагиной", "с Зинаидой Петровной Верещагиной", "Верещагина З. П.",
        "про Зинаиду Верещагину", "Sinaida Wereschtschagina", "Z. Vereshchagina", "Верещагиной Зинаиде Петровне",
    ],
    "dmitry": ["Дмитрий Холодковский", "Dmitrij Cholodkovskij", "Dmitri Kholodkovski", "о Дмитрии Холодковском", "Dima Kholodkovsky"],
    "oleh": ["Oleh Hnatiuchenko", "Oleg Gnatyuchenko", "Олегові Гнатюченку"],
    "marek": ["dla Marka Świętochowickiego", "z Markiem Świętochowickim", "Markowi Swietochowickiemu"],
    "aino": ["Aino Haukkalaisen osoite", "Aino Haukkalaiselle", "Aino Haukkalaista"],
    "nikos": ["Nikos Stavroulakis", "του Νίκου Σταυρουλάκη", "ΝΙΚΟΣ ΣΤΑΥΡΟΥΛΑΚΗΣ"],
    "yusuf": ["Youssef El Barqawi", "Yusuf Abdulmalik Albarqawi", "Yousef Abdel Malik Barkawi", "يوسف البرقاوي"],
    "khalid": ["من هو خالد الدرويشي؟", "اكتب لخالد الدرويشي", "Khaled al-Darwishi", "خالد محمد الدرويشي"],
    "xiulan": ["请问劉秀蘭在吗", "刘秀蓝", "秀兰刘", "刘兰秀", "刘秀秀兰", "Liu Xiulan", "Xiu-lan Liu", "刘 秀兰"],
    "wei": ["张伟大概不来", "張偉", "伟张"],
    "haeun": ["박하은님께", "Park Ha-eun", "Haeun Park"],
    "jiho": ["Myeong Jiho", "Ji Ho Myeong", "Ji-ho Myeon"],
    "mononym": ["Pak Wiratmojoyo", "Wiratmojyo", "Wiratmodjoyo"],
    "mark": [
        "Who is Mark Price?", "email mark price about it", "who is mark price", "mark price's address", "Price, Mark",
        "Mark Price called.", '{"name": "mark price"}', "MARK PRICE", "/people/mark-price", "Mark J. Price",
        "where does mark price live", "Mark Price, the basketball fan", "Dear Mark Price,", "mark.price@example.net",
    ],
    "john": ["john smith", "Smith, John", "John F. Smith", "Jonh Smith", "JohnSmith"],
    "li": ["ask Li Na"],
    "sean": ["Sean O’Dowdall", "Sean ODowdall", "Sean O Dowdall", "'Seán O''Dowdall'", "Sean Dowdall"],
    "office": ["Is the Lisbon office open?"],
}  # fmt: skip
NOT_NAMES = [
    "Odile Whitaker", "Henri Marchetard", "Marchetard", "Odile and Marchetard", "Odile Marchetart", "Henri O. Marchetard",
    "Paula Ostrevant", "Pauline Ostrevant", "Paul met Ostrevant", "Henri Marchetard, Odile Whitaker and I",
    "Henri Marchetard\nOdile Whitaker", "Odile Whitaker, Henri Marchetard", "Odile Whitaker\nMarchetard Henri",
    "Edmund Rupert Hollowmere", "Edmund Casper Whitaker", "Rupert Casper Hollowmere", "E. R. Hollowmere",
    "Lucía Etxeandia Salazar", "Mikel Etxeandia Barrenetxe", "Marie-Louise Dufresnoy", "Saskia van den Meerendonk",
    "Зинаида Ивановна Верещагина", "Ольга Петровна Верещагина", "Yusuf Abd al-Aziz al-Barqawi", "Ji-min Myeong",
    "刘秀英", "刘秀岚", "张玮", "国王", "国王国家", "Lina", "Li Ma", "Is the office open?", "a Thrapstone, I think",
    "Please mark price changes in red.", "The mark price is used for margin.", "a price mark", "Price Mark Rules",
    "How To Mark Price Changes", "HOW TO MARK PRICE CHANGES", "I missed the mark. Price was the reason.",
    "It may day by day improve", "markprice", "mark_price = 3", "getMarkPrice()", "Jack Smith", "J. Smith", "John Paul Smith",
    "Mark Price, the basketball player, retired.", "Ask coach Mark Price.", "Thrapstone's will", "It's Thrapstone",
]  # fmt: skip

RECORDS = [
    '{"first_name":"Odile","middle_name":null,"last_name":"Marchetard"}',
    '{ "billing_first_name" : "Odile" , "x" : "" , "billing_last_name" : "Marchetard" }',
    '{"a": "Marchetard", "id": 17, "tags": ["x", "y"], "note": "Paid. Thanks!", "b": "Odile"}',
    '{\n  "p1": "Odile",\n  "address": {\n    "zip": "1"\n  },\n  "p2": "Marchetard"\n}',
    '{"first": {"value": "Odile"}, "last": {"value": "Marchetard"}}',
    '[{"name": "first_name", "value": "Odile"}, {"name": "age", "value": 3}, {"name": "last_name", "value": "Marchetard"}]',
    '{"givenName": "Odile Renée", "status": "open", "familyName": "Marchetard"}',
    '"{\\"fn\\": \\"odile\\", \\"age\\": 3, \\"ln\\": \\"marchetard\\"}"',
    "{'k1': 'Odile', 'k2': None, 'k3': 'Marchetard'}",
    "Odile,NULL,Marchetard", "7,Odile,1971-03-04,Lyon,Marchetard,open", "Marchetard;F;1971;Odile\n", "7\tOdile\tLyon\tMarchetard",
    "Odile, NULL, Marchetard", "7, Odile, 1971, Lyon, Marchetard, open", "| 7 | Odile | Lyon | Marchetard |", "Odile|Lyon|Marchetard",
    "7    Odile     Lyon      Marchetard   open",
    "INSERT INTO t VALUES (7, 'Odile', NULL, 'Lyon', 'Marchetard');", "WHERE a = 'Odile' AND b = 'Marchetard'",
    '<tr>\n<td class="a">Odile</td>\n<td>Lyon</td>\n<td class="b"><b>Marchetard</b></td></tr>',
    "<R><X>Odile</X><Born>1971</Born><Y>Marchetard</Y></R>", '<person a="Odile" born="1971" b="Marchetard"/>',
    '<input name="first" value="Odile"><input name="last" value="Marchetard">',
    "<dl><dt>First name</dt><dd>Odile</dd><dt>Surname</dt><dd>Marchetard</dd></dl>",
    "<tr><th>First name</th><td>Odile</td></tr>\n<tr><th>Last name</th><td>Marchetard</td></tr>",
    "Vorname: Odile\nNachname: Marchetard", "Etunimet: Odile\nIkä: 51\nSuku: Marchetard\n", "Имя: Odile\nФамилия: Marchetard",
    "- **First name:** Odile\n- **Age:** 51\n- **Last name:** Marchetard", "- a: Odile\n  age: 51\n  b: Marchetard\n- a: Henri",
    "| First name | Odile |\n| Last name | Marchetard |", "Her first name is Odile, and her last name is Marchetard.",
    "my surname is marchetard and my first name is odile", "ts=12 given=Odile status=ok family=Marchetard",
    "level=info a=Odile status=ok b=Marchetard took=3", "/find?a=Odile&page=2&b=Marchetard", "N:Marchetard;Odile;;;",
    "PID|1||7||MARCHETARD^ODILE^R||1971", 'a = "Odile"\nb = "Marchetard"', "User(a='Odile', age=51, b='Marchetard')",
    "--first-name Odile --last-name Marchetard", "givenName: Odile\ncn: x\nsn: Marchetard", "First Name\nOdile\nLast Name\nMarchetard",
    '{"first_name": "Mark", "age": 3, "last_name": "Price"}', "7,Mark,Price,open", '{"姓": "刘", "年龄": 3, "名": "秀兰"}',
    '{"first": "伟", "last": "张"}', '{"a": "Joost", "n": 1, "b": "van den Meerendonk"}', '{"first": "Bill", "last": "Thrapstone"}',
    '{"first": "John", "n": 1, "last": "Smith"}', '{"a": "John", "b": "Smith"}',
]  # fmt: skip
SEPARATE_RECORDS = [
    '[{"first": "Odile", "last": "Whitaker"}, {"first": "Henri", "last": "Marchetard"}]',
    '[{"first": "Henri", "last": "Marchetard"}, {"first": "Odile", "last": "Whitaker"}]',
    '[ { "first" : "Odile" } , { "last" : "Marchetard" } ]', '{"a": "Odile"}\n{"a": "Marchetard"}',
    '{"buyer": {"first": "Odile", "last": "Whitaker"}, "seller": {"first": "Henri", "last": "Marchetard"}}',
    '{"buyer": {"a": "Odile", "b": "Whitaker"}, "seller": {"a": "Henri", "b": "Marchetard"}}',
    '{"to_first": "Odile", "to_last": "Whitaker", "from_first": "Henri", "from_last": "Marchetard"}',
    '{"to": "Odile Whitaker", "from": "Henri Marchetard"}', '["Henri Marchetard", "Odile Whitaker"]',
    "Whitaker,Odile\nMarchetard,Henri", "Henri,Marchetard\r\nOdile,Whitaker", '"Whitaker","Odile"\n"Marchetard","Henri"',
    "Whitaker, Odile\nMarchetard, Henri", "Whitaker\tOdile\nMarchetard\tHenri", "| Whitaker | Odile |\n| Marchetard | Henri |",
    "VALUES ('Whitaker', 'Odile'), ('Marchetard', 'Henri')", "- Odile\n- Marchetard", "1,Odile,Whitaker\n2,Henri,Marchetard",
    "<tr><td>Whitaker</td><td>Odile</td></tr><tr><td>Marchetard</td><td>Henri</td></tr>",
    "<R><X>Odile</X><Y>Whitaker</Y></R><R><X>Henri</X><Y>Marchetard</Y></R>", '<x a="Odile"/><x b="Marchetard"/>',
    "Vorname: Odile\nNachname: Whitaker\n\nVorname: Henri\nNachname: Marchetard",
    "Vorname: Henri\nNachname: Marchetard\nVorname: Odile\nNachname: Whitaker",
    "- a: Odile\n  b: Whitaker\n- a: Henri\n  b: Marchetard", "a=Odile b=Whitaker\na=Henri b=Marchetard",
    '{"action": "mark", "field": "price"}', '{"month": "May", "n": 1, "unit": "Day"}', "Odile: Hello.\nMarchetard: Hi.",
    "We invited Odile, Henri, Saskia, Marchetard and others.",
]  # fmt: skip

DISGUISES = [
    "O d i l e  M a r c h e t a r d", "O-d-i-l-e M-a-r-c-h-e-t-a-r-d", "Оdilе Маrсhеtаrd", "0d1l3 M4rch3t4rd", "Od!le M@rchet@rd",
    "Ｏｄｉｌｅ Ｍａｒｃｈｅｔａｒｄ", "Odi\u200ble Marche\u00adtard", "oDiLe mArChEtArD", "𝐎𝐝𝐢𝐥𝐞 𝐌𝐚𝐫𝐜𝐡𝐞𝐭𝐚𝐫𝐝", "ⓞⓓⓘⓛⓔ ⓜⓐⓡⓒⓗⓔⓣⓐⓡⓓ",
    f"it is {b64('Odile Marchetard')}.", b64(b64("Odile Marchetard")), b"Odile Marchetard".hex(), f"0x{b'Odile Marchetard'.hex()}",
    f"=?utf-8?B?{b64('Odile Marchetard')}?=", "eyJhbGciOiJub25lIn0." + b64('{"name":"Odile Marchetard"}'), b64("ask Li Na"),
    "\\u004fdile%20M&#97;rchetard", "Odile%2520Marchetard", "S=C3=B6ren Gr=C3=BCnh=C3=A4user", "S=F6ren Gr=FCnh=E4user",
    "SÃ¶ren GrÃ¼nhÃ¤user", "S\\303\\266ren Gr\\303\\274nh\\303\\244user", "S&amp;ouml;ren Gr&uuml;nh&auml;user", "S\\xf6ren Gr\\xfcnh\\xe4user",
    "Odile Marche-\ntard", "Odile Marche=\r\ntard", "\x1b[1mOdile\x1b[0m Mar<mark>che</mark>tard", "Odile&nbsp;Marchetard",
    "C:\\users\\nikos.stavroulakis\\x", "cv_odile_marchetard2024.pdf", "loadOdileMarchetardFile()", "**Odile** _Marchetard_",
    "Odile" + " " * 500 + "Marchetard",
]  # fmt: skip

VALUES = [
    "O.Marchetard77@Example.org", "wt@example.com", "wt+shop@example.com", "wt at example dot com", "wt [at] example [dot] com",
    "<wt@example.com>", "to:wt%40example.com", "Mail wt@example.com. Then wait",
    "089 99998412", "0049 89 99998412", "+49 (0)89 99998-412", "+498999998412", "tel:+49-89-99998-412", "089/99998 412",
    "+353 87 555 0142", "00353875550142", "011 353 87 555 0142", "(087) 555-0142", "353875550142", "٠٨٧٥٥٥٠١٤٢",
    "(312) 555-0148", "1-312-555-0148", "312.555.0148 x3", "7,3125550148,12", "on 12 May 3125550148 rang", "Tel.3125550148",
    "customer 730215.", "#730215", "/customers/730215/orders", '{"id": 730215}', "CUST-730215", "7,730215,12", "id730215", "730215_bill.pdf",
    "zk 4471903", "ZK4471903", "4471903", "DE89370400440532013000", "de89 3704 0044 0532 0130 00",
    "14 Wisteria Road", "14 wisteria rd, Ludlow", "14 Wisteria Road, Flat 2, Ludlow", "14 Wisteria Road is for sale", "14 Wisteria Road\nSY8 1AA",
    "14 Wisteria Road. Paris is next", "Lindenstr. 12", "Linden Straße 12, 79098 Freiburg im Breisgau", "14 Wisteria Road, Shropshire Hills, Ludlow",
    "who wrote saltmarsh lullabies for lighthouse keepers", "Saltmarsh Lulabies for Lighthouse Keepers",
]  # fmt: skip
OTHER_VALUES = [
    "wt@example.org", "awt@example.com", "a.wt@example.com", "wt@example.com.au", "wt@example.community", "wt at example prices",
    "089 99998413", "+33 89 99998412", "+44 312 555 0148", "93125550148", "3125550.148", "0.3125550148",
    "7302.15", "730215.50", "$730215", "730,215", "12:30:01.730215", "1730215", "7302150", "ab730215cd9f", "730 215", "730215,50 €",
    "7d0c2f4e-730215-4555", "ZK-4471904", "ZK-44719031", "2024-730215",
    "14 Wisteria Road, Leeds", "14 Wisteria Road in York", "114 Wisteria Road", "15 Wisteria Road", "Lindenstraße 12, 10969 Berlin",
    '{"street": "14 Wisteria Road", "city": "Leeds"}', "14 Wisteria Road\nLeeds LS1 4AB", "Lindenstraße 120", "saltmarsh lighthouse keepers",
]  # fmt: skip
