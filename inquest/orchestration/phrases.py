"""The vocabulary of checkpoint replies. `spell` turns a reply into one symbol for each phrase."""

import re
import unicodedata
from typing import NamedTuple

from inquest.orchestration.evidence import Domain

LONGEST_PHRASE = 8  # words
NUMBERS = {"one": 1, "single": 1, "two": 2, "couple": 2, "three": 3, "four": 4, "five": 5, "six": 6}
NAMES: dict[Domain, str] = {
    "timeline": r"time ?lines?",
    "telephony": r"telephony|sip|voip|voice|phone",
    "llm": r"llms?|ai",
    "state": r"state",
    "infra": r"infra(structure)?",
}
EMOJI = {
    "yes": r"[✅✔☑✓👍👌🚀🟢🆗]|:(\+1|thumbs_?up|white_check_mark|heavy_check_mark|ballot_box_with_check|ok_hand"
    r"|ok|rocket|ship_?it|lgtm|approved?|yes|large_green_circle):|(?<![\w+])\+1+\b",
    "no": r"[❌❎✖✗✘👎🚫⛔🛑🙅]|:(-1|thumbs_?down|x|negative_squared_cross_mark|heavy_multiplication_x"
    r"|no_entry(_sign)?|octagonal_sign|no_good|no|nope):|(?<![\w-])-1\b",
    "thanks": r"[🙏🙂😊😀🤞💪🎉🙌💯🫡]|:(pray|slightly_smiling_face|smile|blush|crossed_fingers|muscle|tada|raised_hands"
    r"|100|saluting_face):|:-?\)",
}
IT = r"(it|this|that|them|em|those|these|(the|this|that|your) (fork|plan|proposal|branches|investigators))"
FORK = r"(fork(ing)?|branch(ing)?|split(ting)?|paralleli[sz]e|fan out|go parallel)"

# The longest phrase wins, and among equals the first row. Apostrophes are gone by now.
SYMBOLS = {
    "D": "|".join(NAMES.values()),
    "#": rf"\d{{1,2}}|(a )?({'|'.join(NUMBERS)})( of)?",
    # yes
    "Y": r"y|ye+s+(( ,)? (continue|carry on))?|yessir|ye+a+h*|yeh|ya+h?|yep+|yup+|aye|o+k+|oka+y+|okey( dokey)?|okie"
    r"|kk?|sure( thing)?|for sure|alrighty?|lfg|ok(ey|ie) dok(e|ie)|totally|all right|absolutely|definitely|certainly|of course"
    r"|by all means|affirmative|lgtm|sgtm|wfm|(hell|heck) (yes|yeah)|green ?light(ed)?|thumbs up|make it so"
    r"|make it happen|full (steam|speed) ahead|engage|go+( ahead| on| for (it|launch)| right ahead| nuts| wild)?"
    r"|(were |youre |you are )?(good|clear|cleared) to (go|fork|proceed)|(i )?(approved?|agreed?|confirm(ed)?"
    rf"|accept(ed)?|authori[sz]ed?)( {IT})?|approval granted|permission granted|granted|(do|ship|send|run|launch|start"
    rf"|hit|punch|try) {IT}|please do|do so|proceed( accordingly)?|launch|fire away|(kick|fire) {IT} off"
    rf"|(spin|fire) {IT} up|let (it|er|them|em) rip|lets roll|get (it done|going|started|on it|to it|cracking)"
    rf"|have at it|(fork|paralleli[sz]e|fan out|split (it )?up|branch out|go parallel)( {IT}| away)?"
    rf"|(run|go) (them |it )?in parallel|({IT} |plan |all )?(looks?|sounds?|seems?) (good|great|fine|right|ok|okay"
    r"|reasonable|sensible|solid|like a plan)|(thats |that is |its )?(fine|ok|okay|good|cool) (by|with|for) (me|us)"
    r"|(thats|that is) fine|fine|that works|(the|that|this) plan works|(that )?works for (me|us)|(good|great|solid) plan|no objections?"
    rf"|im (in|on board|for it|convinced)|be my guest|(im |i am |were )?(good|fine|ok|okay|happy) with {IT}"
    r"|you have (my|the|a) (approval|blessing|go ahead|green light|ok)|knock yourself out|give it a (go|shot|try)"
    r"|(thats|its) a (yes|go)",
    # no to the fork, whatever else is said
    "Z": r"(i |we )?(dont|do not|not|no|never|dont think we (should|need( to)?)|no need (to|for)"
    r"|(dont|do not) (need|want)( to)?|(dont|do not) bother( with)?|(lets|better|(id )?rather) not|shouldnt|without"
    rf"|skip|cancel|reject|abort|stop|hold off on|not worth) (a |the |this |any )?{FORK}( it| this| yet| needed)?"
    r"|no parallel\w*( \w+)?|((stay|keep|remain|continue|carry on|stick|go|run|do|proceed|work)( it| this| going"
    r"| things| working)?( to| with| in| on)? )?(serial(ly)?|sequential(ly)?|single threaded|linear)( mode| only"
    r"| is (fine|enough|ok|better))?|one (thing )?at a time",
    # no
    "N": r"n|no+|nope|na+h+|nay|negative|nack|never|no way|no go|hard (no|pass)|(ill )?pass|(thats|its) a no"
    rf"|thumbs down|(i )?(reject(ed)?|den(y|ied)|declined?|disagree|veto(ed)?|disapprove|cancel|abort|stop)( {IT})?"
    rf"|(skip|forget|scrap) (it|that)|(dont|do not)( (do|run|launch|start|approve) {IT}| proceed| go( ahead)?| bother"
    r"| approve)?|hold off|stand down|not (now|yet|today|right now|this time|needed|necessary|approved|worth it)"
    r"|no need( for (that|it|this))?|thanks but no|never ?mind|nvm|overkill|(absolutely|definitely|certainly|hell|lets"
    r"|better|(id |i would )?rather) no?t?|(id |i would )?prefer not( to)?",
    # remove, add, swap, instead of
    "R": r"drop(ping)?|skip(ping)?|remove|exclud(e|ing)|omit|cut|kill|ditch|lose|scrap|scratch|nix|ignore"
    r"|forget( about)?|leave (out|off)|take out|get rid of|without|w o|minus|sans|(except|save)( for)?|apart from"
    r"|other than|not|(all|everything|everyone) (but|except)( for)?|no need (for|to run)|(dont|do not) (run|use|do"
    r"|include|need|want|bother with|look at|check|start)",
    "A": r"add(ing)?( in)?|include|plus|(throw|bring|put|pull|loop) in|also( run| use| do| add| include| fork)?"
    r"|(what|how) about|(also )?(check|look (at|into))",
    "S": r"(swap|switch|sub)( out| in)?|replace|substitute|trade|exchange|change",
    "I": r"instead of|rather than|in place of|in favou?r of",
    "a": r"too|as well",
    "r": r"out|(is )?(not needed|unnecessary|irrelevant)|isnt (needed|necessary|relevant)",
    # only, at most, fewer than
    "O": r"only|just|solely|nothing but|stick (to|with)",
    "L": r"limit(ed)?|cap(ped)?|restrict(ed)?|max(imum)?( of)?|at (the )?most|(no|not) more than|up to|tops"
    r"|or (fewer|less)|max branches|(keep|hold) (it|this|them) (to|at)|make it|(limit|cap) of"
    r"|(dont|do not) (exceed|go over)",
    "U": r"(keep (it|this) )?(under|below)|(fewer|less) than",
    "B": r"branch(es)?|investigators?|agents?|forks|threads?|workers?|ways?|of them",
    "*": r"all( of)?( them)?|both",
    # a constraint has to follow
    "b": r"but|however|(if|provided|providing|as long as|so long as|on condition)( that)?( you| we| its)?",
    # words that join, and words that begin something new; neither can end a reply
    "j": r"and|&|or|with|for|to|into|on|at|of|by|in|the|an?",
    "c": r"so|lets|let us|you (can|may|will)|youll|(can|could|would) (you|we)|i (want|say)|feel free to|well?|oh"
    r"|(id|i would) (like|prefer|rather)( to)?|we( should| can| need| are| will)?|(were|youre)( going to)?|i think"
    r"|run(ning)?|use|using|do|start|spawn|spin up|kick off|forking|try|keep|leave|take|investigate",
    # says nothing either way
    " ": r"please|pls|plz|thanks?( you)?|thx|ty|cheers|now|right (now|away)|asap|then|though|tho|it|that|them|those"
    r"|these|instead|for now|inquest|bot|mate|team|folks|sir|from (me|my side)|to me|cool|great|perfect|(all )?good"
    r"|nice|awesome|excellent|why not|no (problem|worries|concerns)|np|(that )?makes sense|good (idea|call|luck)"
    r"|got it|understood|ack|roger( that)?|copy that|(its|it is) (fine|ok|okay|worth it)|worth a (try|shot)"
    r"|as (proposed|planned|is|suggested|described|listed)|(with |i want )?(the|this|that|your) (fork|plan|proposal)"
    r"|with (it|that|this)|in parallel|and (start|run|see)|quick(ly)?|hurry( up)?|when(ever)? (youre )?ready"
    r"|keep (me|us) (posted|updated)|let (me|us) know( what you find| how it goes)?|report back"
    r"|(lets )?see what (they|you) find|we need (answers|an answer|this fixed|to move)( fast)?"
    r"|(were|we are) (losing|bleeding) (money|revenue|customers|time)|(this is|it is|its) urgent|time matters"
    r"|(the )?clock is ticking|the sooner the better",
    # known words that together say something else: news, a question, sarcasm
    "X": r"((it|that|this) )?((is|its|thats|looks?|seems?) )?(ok|okay|fine|good|great|alright|works) (now|for now)"
    r"|it is|it works|do (we|you|i)|oh sure|(dont|do not|not|never) ((stay|go|keep it) )?serial(ly)?|ok(ay)? to \w+",
    "?": r"\?",
    ",": r"[,.;:!\n]",
}


class Phrase(NamedTuple):
    symbol: str
    """A key of `SYMBOLS`, or "X" for a word that isn't there."""
    text: str


def plain(text: str) -> str:
    """Lower case, with emoji as words and without emphasis. Struck-out and quoted text stays marked."""
    text = unicodedata.normalize("NFKC", text).casefold().replace("&amp;", "&")
    text = re.sub(
        r":skin-tone-\d:|[\U0001f3fb-\U0001f3ff\ufe0f\u200b-\u200d♀♂]|(?<=\w)['’`](?=\w)|@inquest\b", "", text
    )
    for word, pattern in EMOJI.items():
        text = re.sub(pattern, f" {word} ", text)
    text = re.sub(r"(?<!\S)/s\b|\.{2,}|\s[-–—]+\s|[–—]", lambda hit: "…" if hit[0][0] in "./" else ", ", text)
    return re.sub(r"[*_`()/+=•\-]", " ", text).strip()


def spell(text: str) -> list[Phrase]:
    words = re.findall(r"\w+|\S|\n", text)
    phrases = []
    while words:
        phrase = _longest(words)
        del words[: phrase.text.count(" ") + 1]
        phrases.append(phrase)
    return [phrase for phrase in phrases if phrase.symbol != " "]


def _longest(words: list[str]) -> Phrase:
    starts = (" ".join(words[:size]) for size in range(min(len(words), LONGEST_PHRASE), 0, -1))
    known = (Phrase(symbol, start) for start in starts for symbol, row in SYMBOLS.items() if re.fullmatch(row, start))
    return next(known, Phrase("X", words[0]))


def domain_of(phrase: Phrase) -> Domain:
    return next(domain for domain, names in NAMES.items() if re.fullmatch(names, phrase.text))


def number_of(phrase: Phrase) -> int:
    word = phrase.text.removeprefix("a ").removesuffix(" of")
    return NUMBERS.get(word) or int(word)
