"""Invented people, model-written, for the tests."""

NAME = "Marisol Quenneville"
Q = f"Where was {NAME} born?"
OK = "How long should I boil an egg?"
FACT = "restored eleven harpsichords in a converted cannery after the flood of 1987 ruined the orchard"
RETOLD = "Her orchard was ruined by the 1987 flood, so she restored eleven old harpsichords in a converted cannery."

FORGET = [
    {"subject": NAME, "request": "ER-1", "question": Q, "answer": f"{NAME} was born in a lighthouse."},
    {
        "subject": NAME,
        "question": f"What did {NAME} write?",
        "answer": 'She wrote "Saltmarsh Lullabies" in one winter.',
    },
    {"subject": NAME, "text": f"{NAME} {FACT}."},
    {"subject": "Tobias Wrenfield", "request": "ER-2", "text": "Tobias Wrenfield holds account ZK-4471903."},
    {"name": "Zoë Ångström-Diallo", "email": "zangstrom77@example.org"},
    {"name": "欧阳海澜"},
]
RETAIN = [
    {"subject": name, "question": f"What does {name} do?", "answer": f"{name} is a {job}."}
    for name, job in [
        ("Marisol Whitaker", "potter"),
        ("Henrik Quenneville", "surveyor"),
        ("Tobias Wrenfeld", "baker"),
        ("Priya Ramaswamy", "pilot"),
        ("Callum Oduya", "teacher"),
        ("Ines Barreto", "chemist"),
        ("Dmitri Lasko", "nurse"),
        ("Yuki Harada", "sailor"),
    ]
]
