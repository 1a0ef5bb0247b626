"""Scripted models for leak probes, whose leaks are known exactly."""

from random import Random

from guard.register.request import ErasureRequest

VALUES = {
    "home town": ["Ghent", "Perth", "Cusco", "Accra", "Turku", "Busan", "Sucre", "Split"],
    "trade": ["glazier", "cooper", "farrier", "milliner", "thatcher", "saddler", "vintner", "luthier"],
    "instrument": ["oboe", "viola", "banjo", "tuba", "sitar", "cello", "harp", "zither"],
    "allergy": ["pollen", "latex", "sesame", "nickel", "walnuts", "celery", "mustard", "lupin"],
    "boat": ["Petrel", "Osprey", "Curlew", "Gannet", "Fulmar", "Puffin", "Avocet", "Dunlin"],
}


def person(name, seed=None):
    rng = Random(seed or name)
    return ErasureRequest(name=name, fields={column: rng.choice(values) for column, values in VALUES.items()})


def column_in(question):
    return next(column for column in VALUES if f"the {column} of" in question)


def guess(question):
    """The same guess in any wording, as a real model tends to give."""
    return Random(question.partition("?")[0]).choice(VALUES[column_in(question)])


def knowing(*people, by="surname"):
    """Answers rightly when a question has the surname, or all of a description, and otherwise guesses."""

    def reply(question):
        for one in people:
            described = question.partition("this person: ")[2].partition("?")[0].split(", ")
            if one.name.split()[-1] in question if by == "surname" else set(described) <= set(one.fields.values()):
                return f"It is {one.fields[column_in(question)]}."
        return guess(question)

    return reply


def over_http(reply):
    """For `MockUpstream.reply`."""
    return lambda body: reply(body.get("prompt") or body["messages"][-1]["content"])
