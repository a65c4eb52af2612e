"""The English word classes that decoding reasons with."""

import re

from .people import NOUNS


def _words(text: str) -> frozenset[str]:
    return frozenset(text.split())


_REGULAR_PEOPLE = _words("""
    actor adult artist astronaut athlete aunt baker ballplayer barber barista bartender bather batter beachgoer beggar
    bicyclist biker boarder boxer boy boyfriend bride bridesmaid brother butcher camper captain cashier catcher
    cheerleader chef climber clown coach commuter competitor cook cop couple cousin cowboy cowgirl crew crowd customer
    cyclist dad dancer daughter diner diver doctor driver drummer dude elder employee engineer equestrian farmer
    father fellow female firefighter folk friend gamer girl girlfriend goalie goalkeeper golfer grandfather grandma
    grandmother grandpa grandparent groom guard guest guitarist guy gymnast hiker hipster hitter human hunter husband
    immigrant individual infant jockey jogger judge kayaker kid king kiteboarder kitesurfer lad lifeguard male
    mechanic model mom monk mother motorcyclist motorist musician neighbor newborn nun nurse officer onlooker
    outfielder owner painter parent passenger patient patron pedestrian performer person photographer pianist pilot
    pitcher player politician president priest prince protester queen racer referee reporter rider rower runner sailor
    schoolboy schoolgirl scientist senior shopper singer sister skateboarder skater skier snowboarder soldier son
    spectator student sunbather surfer swimmer teacher team teen teenager toddler tourist traveler traveller umpire
    uncle vendor veteran visitor volunteer waiter walker windsurfer worker wrestler youngster youth
""")
PERSONS = (
    _REGULAR_PEOPLE
    | {f"{word}s" for word in _REGULAR_PEOPLE}
    | _words("""
        actress audience babies baby businessman businessmen businesswoman child children families family fans
        fireman firemen fisherman fishermen gentleman gentlemen ladies lady man men people police policeman policemen
        somebody someone waitress wife wives woman women
    """)
)
_RARER_PEOPLE = _words(NOUNS)
PEOPLE = (
    PERSONS
    | _RARER_PEOPLE
    | {f"{word}s" for word in _RARER_PEOPLE}
    | {re.sub("man$", "men", re.sub("(?<=[^aeiou])y$", "ies", re.sub("(s|sh|ch)$", r"\1es", w))) for w in _RARER_PEOPLE}
    # To call a face ugly is to call its owner so.
    | _words("beard expression eyes face faces grin hair haircut hands look mood nose skin smile teeth")
)
VESSELS = _words("pitcher pitchers")  # People, unless "of" follows.
PRONOUNS = _words("he she they who i we you")
LINKING_VERBS = _words("""
    is are was were be being been s re am look looks looked looking seem seems seeming appear appears appearing
    act acts acting get gets getting feel feels feeling lies lays lying laying
""")
INTENSIFIERS = _words("""
    a all also an bit extremely just kind little not of only pretty quite rather really so somewhat too totally very
""")
CLAUSE_STARTS = _words(". ! ? ; : while because where when")
PHRASE_ENDS = CLAUSE_STARTS | _words("""
    a above across after against along among an and are around as at before behind below beneath beside between by
    for from has have her his in inside into is its near next of on onto outside over past that the their through
    to toward towards under was were which who with
""")
# Not those that also end a sentence as adverbs, as in "a boy playing outside".
NEVER_LAST = _words("""
    a against among an and as at because beside between but by during for from in into near nor of on onto or than the
    to toward towards under upon while with
""")
DETERMINERS = _words("a an another each her his its my our several some the their these those your")
# Not "of", since "a group" is not what "a group of people" is about.
PHRASE_STARTS = _words("""
    above across against along amid among around as at atop because behind below beneath beside between by down during
    for from in inside into near next on onto outside over past that through to toward towards under underneath up when
    where which while who with without
""")
NEEDS_MORE = LINKING_VERBS | _words("""
    about attempting carrying close containing doing dreaming enjoying featuring full giving going has have having
    holding holds hoping leaning like made makes making pretending pulling putting ready says showing shows takes taking
    trying using very wearing wears wishing wondering
""")
ING_NOUNS = _words("""
    awning bedding building ceiling clothing crossing drawing dressing duckling dumpling earring evening filling
    flooring frosting icing landing lighting morning opening painting pudding railing seating setting sibling spring
    string swing thing topping wedding writing
""")
FUNCTION_WORDS = (
    PHRASE_ENDS | PRONOUNS | INTENSIFIERS | NEVER_LAST | DETERMINERS | _words("be been being it there this")
)
