"""List the cues: phrases in a task that suggest how hard the work is.

The patterns run over the text that `reading` prepares. In that text, ` ¶ ` opens each clause, with
polite openings removed, so `¶ move` is a request and a bare `move` may be anything. FILE, NAME and
QUOTE stand for paths, identifiers and quotations. In a pattern, `~` is up to four words, `~~` is up
to ten, and `(` never captures.
"""

import functools
import re
from typing import Literal, NamedTuple

Tier = Literal["mechanical", "reasoning", "architectural"]
TIERS: tuple[Tier, ...] = ("mechanical", "reasoning", "architectural")


class Cue(NamedTuple):
    name: str
    role: Literal["work", "subject", "manner"]
    """Whether the cue names the work, its subject (minor in a chore), or how it is phrased."""
    tier: Tier
    weight: float
    reason: str
    pattern: str


_MAKE = (
    "(add|write|create|generate|make|update|fix|correct|fill( in| out)?|put|include|insert|need"
    "|improve|expand|extend|refresh|edit|clarify|tweak|remove|reword|finish|set up|draft|give)"
)
_NO_PREPOSITION = r"( (?!(to|for|in|so|that|when|with|and|of|on|by|from|why|how)\b)[^ ¶]+){0,4}"
_TEXT = (
    "docstrings?|doc ?comments?|comments?|jsdocs?|javadocs?|godoc|rustdoc|tsdoc|readme|change ?log"
    "|release notes?|docs|documentation|licen[sc]e( headers?| file)?|copyright|badges?|help text"
    "|usage (examples?|section)|examples?|tooltips?|alt text|man page|contributing|faq|todos?"
)
_SETTING = (
    "timeout|limit|default|port|colou?r|label|title|text|message|url|link|constant|value|size"
    "|level|threshold|padding|margin|font|icon|logo|favicon|placeholder|year|address|name|ttl"
    "|interval|width|height|copy|caption|heading|string|count|tag|image|email"
)
_SYSTEM = (
    r"architecture|(sub)?systems?|platform|infrastructure|framework|monolith|micro-?services?"
    r"|services|layers?|stack|backend|front-?end|pipeline|engine|protocol|(data|domain) model"
    r"|(permissions?|security|threat|concurrency|threading|consistency|execution|access) model"
    r"|schema|data ?store|database|storage|public api|sdk|monorepo|code ?base|core|runtime"
)
_WHOLE = (
    r"(whole|entire|all( of)?( our| the)?|every|across( all)?( the| our)?|throughout( the| our)?)"
    rf"( \S+)? ({_SYSTEM}|app(lication)?|product|company|org\w*|teams?|service|clients|repos"
    r"|tables?|apis)"
)
_SYMPTOM = (
    r"crash\w*|hang(s|ing)?|freez\w+|flak\w+|fail(s|ing|ed|ures?)|broken?|breaks|bugs?|buggy"
    r"|regress\w+|wrong(ly)?|incorrect(ly)?|stale|leak\w*|segfault\w*|panic\w*|throws|throwing"
    r"|traceback|stack ?trace|time[sd] out|timing out|off[- ]by[- ]\w+|corrupt\w*|garbled|stuck"
    r"|twice|duplicates|disappear\w*|vanish\w*|dies|oom\w*|null pointer|npe|nan|50[0234]s?"
    r"|blows? up|drift\w*|mismatch\w*|spik\w+|unexpected\w*|lose?s|lost|drops|ignores|flicker\w*"
    r"|ERROR|infinite loop|overflow\w*|double[- ]\w+|logged out|out of (order|sync|memory)"
)

# fmt: off
CUES = (
    Cue("rename", "work", "mechanical", 3.2, "It renames or moves something",
        r"renam(e|ing)|find[- ]and[- ]replace|search[- ]and[- ]replace|s/\S+/\S+|¶ inline"
        r"|(move|copy|relocate|extract|pull|hoist) ~ (FILE|NAME|files?|constants?|helpers?"
        r"|fixtures?|strings|images|assets|utils?|magic numbers?|tests|urls?|folders?|class)"
        r" ~ (to|into|under|out)|named constants?|hard-?coded"
        r"|(replace|swap|change|switch|convert) ~ (FILE|NAME|QUOTE) ~ (with|for|to|by)"
        r"|should be (called|named|spelled|QUOTE)|should (say|read|point)"
        r"|still (says|mentions|points|refers)"),
    Cue("tidy", "work", "mechanical", 3.2, "It tidies, and behaviour stays the same",
        r"typos?|misspel\w+|spelling|spelled|grammar|punctuation|whitespace|re-?indent\w*"
        r"|indentation|trailing (commas?|spaces?|newlines?)|line (endings|length)|semicolons"
        r"|¶ (re|auto-?)?format|formatting|formatter|prettier|gofmt|rustfmt|isort|clang-format"
        r"|(sort|order|organi[sz]e|group|fix|update|missing|clean up) (the |all )?imports?"
        r"|alphabeti\w+|(lint\w*|eslint|ruff|flake8|pylint|clippy|rubocop|style|pep ?8|shellcheck"
        r"|deprecation|compiler) (\S+ )?(errors?|warnings?|issues?|violations?|complain\w+|nits?)"
        r"|unused|dead (code|links?)|commented[- ]out|leftover|stray|obsolete|broken (\S+ )?links?"
        r"|(debug|print|console\.log) (statements?|prints?|logs?|calls?|lines?)|capitali[sz]\w+"
        r"|tabs? (to|with) spaces|(single|double) quotes|snake.?case|camel.?case|wrap ~ lines"),
    Cue("docs", "work", "mechanical", 3.0, "It is documentation or wording",
        rf"{_MAKE}{_NO_PREPOSITION} ({_TEXT})|¶ (document|translate ~ (strings|messages|into)"
        r"|reword|proofread|mention|note|annotate|comment)|docstrings?|wording|translations?"
        r"|(to|in|from) (the |our )?(readme|change ?log|docs|documentation|release notes|footer)"
        r"|¶ (the )?(readme|docs|change ?log)"),
    Cue("tests", "work", "mechanical", 2.6, "It adds tests for what exists",
        rf"(add|write|create|generate|need|backfill|more){_NO_PREPOSITION} (tests?|test cases?"
        r"|specs|fixtures?|mocks?|assertions?)|(unit|snapshot|smoke|table-driven) tests? for"
        r"|parametri[sz]e|parameteri[sz]e ~ tests?|¶ (skip|mark)"
        r"|(update|refresh) ~ (snapshots?|expected|golden|fixtures?)"
        r"|test coverage|¶ cover|update ~ tests? to"),
    Cue("types", "work", "mechanical", 3.0, "It adds types or boilerplate",
        r"type (hints?|annotations?|stubs?)|return types?|boilerplate|scaffold\w*|stubs?|skeleton"
        r"|getters?|setters?|accessors?|tostring|hashcode|repr|__\w+__|crud|dtos?"
        r"|dataclass\w*|barrel|dockerfile|github actions?|dependabot"
        r"|re-?export|re-?generate|¶ generate|codegen|(seed|sample|dummy|mock|fake) data"
        r"|\.?(git|docker)ignore|editorconfig|codeowners|(issue|pr) templates?|aria-\w+"),
    Cue("upkeep", "work", "mechanical", 3.0, "It is routine upkeep",
        r"bump\w*|¶ (un)?pin|lock ?file|(patch|minor) (version|release)|version (number|string)"
        r"|(update|upgrade) ~ (to|from) v?\d+\.\d\S*|to (the )?(\S+ )?(requirements|dependencies"
        r"|matrix|allow ?list|white ?list|enum|list of|dropdown|menu|nav\w*|sidebar)"
        r"|¶ (re-?)?run|¶ (list|count|grep|print|sort|tag|revert|cherry-pick|install|export)"
        r"|¶ find (all|every)|npm script|make(file)? target|pre-commit"),
    Cue("edit", "work", "mechanical", 2.4, "It is a small edit that is spelled out",
        rf"(change|set|update|increase|decrease|raise|lower|reduce|swap|replace) ~ ({_SETTING})s?"
        r"|¶ (set(?! up| the direction)|flip|toggle|turn (on|off)|enable|disable|hide"
        r"|uncomment|comment out|log)"
        rf"|(add|expose|include){_NO_PREPOSITION} (fields?|flag|option|alias|column|constant|entry"
        r"|attributes?|property|param(eter)?|argument|header|link|button|env\w* var\w*|key|label"
        r"|log(ging)?( lines?| statements?)?|(null|nil|none) check|health\S*( check)?|spinner"
        r"|index|value|case|import)"
        r"|¶ (delete|remove|drop|strip|get rid of)|¶ make ~~ (optional|required|private|public"
        r"|const|readonly|configurable|lowercase|uppercase)"),
    Cue("looks", "work", "mechanical", 3.0, "It adjusts appearance",
        r"¶ (cent(er|re)|align|resize|restyle)|\d+(px|rem|em)|padding|margins?|font|colou?rs?|logo"
        r"|(make|be) ~ (bold|bigger|smaller|larger|wider|darker|lighter|red|blue|green|gr[ae]y)"
        r"|favicon|placeholder|border|hover|css class"),
    Cue("plain", "manner", "mechanical", 1.7, "It is a plain edit, with no sign of hidden depth",
        r"¶ (add|update|change|put|insert|append|wrap|point|copy|move|show|display|include|pass"
        r"|return|expose|register|create|fill|switch|apply|paste|prefix|reorder|use|clean up)"),
    Cue("substitute", "work", "mechanical", 2.0, "It swaps one form for another",
        r"¶ (convert|replace|swap|change|turn) ~~ (to|with|for|into)|¶ use ~ instead of"
        r"|f-?strings?|arrow functions?|template literals?|pathlib|codemod|deprecated"),
    Cue("exact", "manner", "mechanical", 1.3, "It says exactly what is wanted",
        r"from (\S*\d\S*|QUOTE)( \S+)? to (\S*\d\S*|QUOTE)|to (QUOTE|NAME|\d\S*|true|false)"
        r"|(on|at) line \d+|(same|just|exactly) (\S+ )?(as|like)|like the (other|existing)\w*"
        r"|(follow|mirror|match|copy)\w* ~ (existing|pattern|others?|same|template)"
        r"|one[- ]lin\w+|trivial|nit|chore|verbatim|mechanical\w*|UNCHANGED"),

    Cue("bug", "work", "reasoning", 3.2, "The cause is not known yet",
        r"debug(ging)?(?! (statement|print|log|flag|mode|line|call|output|level))|diagnos\w+"
        r"|investigat\w+|troubleshoot\w*|root[- ]cause|(figure|find|work) out (why|what|where)"
        r"|(track|hunt|narrow) (it )?down|(look|dig) into|why (is|are|does|do|did|it|the|we|this"
        r"|my|our|NAME)|¶ why|no (idea|clue)|not sure (why|what)|can't (repro\w*|tell|figure)"
        r"|what's (wrong|going on|causing)|find (the|what) (cause|bug|leak)|bisect"
        r"|reproduc\w+|(take|have) a look"),
    Cue("bug", "subject", "reasoning", 2.4, "Something misbehaves",
        rf"{_SYMPTOM}|(doesn't|don't|isn't|aren't|won't|can't|not|never|stopped|no longer) (\S+ )?"
        r"(work|load|render|updat|fir|show|sav|match|start|return|clos|respect|refresh|add up)\w*"
        r"|stops \w+ing|leaves|skips|(too|day|hour) (early|late)|can still|even though|but it"
        r"|(is|are|looks?|seems?) off|(returns?|shows?|gets?|gives?) ~ (when|after|for some)"),
    Cue("bug", "manner", "reasoning", 1.8, "It happens only under some conditions",
        r"sometimes|intermittent\w*|occasional\w*|random(ly)?(?! (seed|number))|sporadic\w*"
        r"|non-?determin\w+|only (in|on|when|after|under|happens|for)|but (not|fails|only|works)"
        r"|under (heavy )?load|(since|after) ~ (upgrad|deploy|updat|releas|merg|bump)\w*"
        r"|(users?|customers?) (are )?(report|complain|say|see)\w*|locally but|once in"),
    Cue("bug", "subject", "reasoning", 1.2, "It asks for a fix", r"¶ (fix|resolve|repair|patch)"),
    Cue("performance", "work", "reasoning", 2.8, "It needs measuring and tuning",
        r"optimi[sz]\w+|speed (\S+ )?up|faster|slow\w*|sluggish|¶ profile|bottlenecks?|n\+1"
        r"|quadratic|(memory|cpu) (usage|use|footprint)|takes? ~ (seconds|minutes|forever|ages)"
        r"|(reduce|cut|improve|lower|shrink) ~ (latency|memory|performance|time|allocations"
        r"|bundle|throughput)|re-?renders?|¶ tune"),
    Cue("review", "work", "reasoning", 2.6, "It calls for judgement of existing code",
        r"¶ (review|audit|analy[sz]e|explain|verify|check (whether|if|that|for)|inspect|trace"
        r"|harden|reconcile|make sure|ensure|prove|is (this|it|there|the))|merge conflicts?"),
    Cue("refactor", "work", "reasoning", 2.2, "It reshapes code and must keep its behaviour",
        r"refactor\w*|¶ (simplify|untangle|dedup\w*|de-dup\w+|consolidate|merge|split|extract"
        r"|rewrite|rework|break|port|generali[sz]e|improve|moderni[sz]e|upgrade|migrate)"
        r"|testable|duplicat\w+ (\S+ )?(logic|code)"),
    Cue("feature", "work", "reasoning", 1.8, "It is new logic",
        r"implement\w*|¶ (build|support|handle|allow|let|prevent|detect|integrate|compute"
        r"|calculate|parse|validate|wire|hook up|teach|stop|make|schedule|batch|stream)"
        r"|add support|with ~ (handling|reporting|support|fallback|validation)"
        r"|(write|create) ~ (function|parser|script|job|query|algorithm|migration)"),
    Cue("subtle", "subject", "reasoning", 2.0, "It touches logic that is easy to get wrong",
        r"race( conditions?)?|deadlock\w*|concurren\w+|thread[- ]?safe\w*|atomic\w*|mutex|locking"
        r"|idempoten\w+|transaction\w*|async\w*|parallel\w*|time ?zones?|dst|daylight|rounding"
        r"|floating[- ]point|unicode|encoding|(edge|corner) cases?|algorithm|recursi\w+|backoff"
        r"|retry|retries|cach(e|ing)|invalidat\w+|paginat\w+|rate[- ]limit\w*|debounc\w+"
        r"|throttl\w+|graceful\w*|state machine|injection|xss|csrf|ssrf|vulnerab\w+|sanitiz\w+"
        r"|traversal|refresh tokens?|signatures? verif\w+|cancel\w+|streaming|fuzzy|undo|logic"
        r"|property[- ]based|fuzz\w*|overlap\w*|circular|cycles?|proration|resum(e|able)"
        r"|webhooks?|upload\w*|search|sync\w*|rank\w+|oauth|password reset|two-factor|2fa|totp"
        r"|middleware|websockets?|drag|infinite scroll|soft[- ]delet\w+|bulk|expir\w+"
        r"|permissions?"),
    Cue("constrained", "manner", "reasoning", 0.9, "It sets conditions to be met",
        r"so (that )?(it|we|they|the|users?|a)|correctly|properly|safely|making sure|unless"
        r"|while (keeping|preserving|still)|taking into account|accounting for|even (if|when)"),

    Cue("design", "work", "architectural", 4.0, "It asks for a design",
        r"¶ (design|architect|rethink|reimagine|reconsider)|re-?design\w*|re-?architect\w*"
        r"|re-?th(ink|ought)\w*|start over|overhaul\w*|re-?platform\w*|from (scratch"
        r"|the ground up)|greenfield"
        r"|(a|the|new) (\S+ )?(design|architecture|strategy|roadmap|blueprint|plan|approach) (for"
        r"|to|that|of how)|(write|draft|need|prepare|an?) ~ (rfc|adr|design doc\w*|proposal)"
        r"|¶ (plan|propose|sketch|map out|lay out|think (through|about)|come up with|devise|outline"
        r"|scope out|establish)|to (design|plan|propose)"
        r"|(different|new|better|consistent|unified|common) (approach|way|model)|direction for"
        r"|one (coherent|canonical|consistent|unified)|(a|make the) (decision|call)\b(?! to)"
        rf"|¶ (define|model|work out|figure out) (how|~ ({_SYSTEM}|boundar\w+|policy|contracts?"
        r"|strategy|story|conventions?|standards?))"),
    Cue("decision", "work", "architectural", 3.8, "It asks for a choice between approaches",
        r"should (we|i)|(we|i) should (\S+ ){1,6}or|¶ (decide|choose|pick|select an?|evaluate|weigh"
        r"|assess|recommend|compare ~~ (and|vs|versus|with|against) ~ (for|as))"
        r"|(to|and|help \S+) (decide|choose|pick|recommend)|trade-?offs?|pros and cons"
        r"|build (vs|or|versus) buy|(vs|versus) ~ for|how (should|would|do|can|could) (we|our|the)"
        r"|what(.s)? ~ (best|right) (way|approach|model|architecture)|is it (worth|time)"
        r"|whether (to|we)|(which|what|where) ~ should|(does|would) it make sense|do we (go|need)"
        r"|what would it take|(our|the) options|thinking (of|about)|considering|feasib\w+"
        r"|what (has|needs|would have) to change|how to (structure|organi[sz]e|approach|model)"),
    Cue("restructure", "work", "architectural", 3.8, "It changes the structure of the system",
        r"(split|break|carve|decompos|extract|separat|pull|spin|turn|merg|consolidat)\w* ~~ (into"
        r"|as|to) ~ (micro-?services?|services?|packages|repos\w*|monorepo|library|platform"
        r"|deployables?|product)|(split|break|decompos)\w* ~ monolith|modulari[sz]\w+"
        r"|¶ (decouple|unify|federate|shard|re-?shard|partition)"
        rf"|(restructur|reorgani[sz]|rewrit|rebuild|rework|revamp|replac|standardi[sz])\w*"
        rf"{_NO_PREPOSITION} ({_SYSTEM}|app(lication)?|project|home-?grown|in-house|auth\w*)"
        r"|(rewrite|port|rebuild) ~~ (in|to) (rust|go|java|kotlin|typescript|python|swift|c\+\+)"
        rf"|(introduce|build|create|add|need|set up|implement|want){_NO_PREPOSITION} ((plug-?in"
        r"|extension|permissions?|event|module|design) (system|api|bus)|architecture|platform"
        r"|framework|abstraction( layer)?|api gateway|service mesh)"),
    Cue("migration", "work", "architectural", 2.6, "It moves the project to other foundations",
        r"(migrat(e|ing)|mov(e|ing)|switch(ing)?|transition\w*|go(ing)?|get"
        r"|take) ~~ (from [^\d ]+ ~ to"
        r"|off( of)?|away from|over to|onto)|migrat(e|ing) ~~ to|¶ (adopt|introduce|roll out"
        r"|sunset|retire|phase out|standardi[sz]e on)|outgrow\w*|in favou?r of"),
    Cue("system", "subject", "architectural", 2.4, "It concerns the system as a whole",
        r"architectur\w+|micro-?services?|monolith\w*|multi-?(tenan\w+|region|cloud)|tenancy"
        r"|event[- ](sourc\w+|driven|bus)|cqrs|shard\w*|distributed|high(ly)? availab\w+|failover"
        r"|disaster recovery|horizontal\w*|scalab\w+|scale (to|out|up|the|our)|\d{2,}x"
        r"|active-active"
        r"|eventual\w* consisten\w+|consensus|replication|offline[- ]first|(service|module|domain"
        r"|trust) boundar\w+|bounded contexts?|threat model|zero[- ]trust|end-to-end encrypt\w+"
        r"|data (residency|warehouse|lake|model)|domain model|source of truth|serverless|crdts?"
        r"|long[- ]term|strategy|(next|coming) ~ years|gdpr|hipaa|soc ?2|pci|pluggable|extensib\w+"
        r"|third[- ]part\w+ ~ (extend|plug\w+|developers)|millions? of"
        r"|real-?time collab\w+|(several|multiple|more) (regions|data ?cent\w+)|works? offline"
        r"|across devices|single[- ]page app|primary keys|versioning|self-host\w+|white-label\w*"),
    Cue("foundation", "subject", "architectural", 1.3, "It names a foundation of the system",
        r"kubernetes|k8s|kafka|rabbitmq|graphql|grpc|postgres\w*|mysql|mongo\w*|dynamo\w*|cassandra"
        r"|aws|gcp|azure|on-?prem\w*|cloud|sso|saml|oidc|oauth2?|rbac|abac|angular\w*|vue|monorepo"
        r"|message (queue|broker|bus)|state management|orm|auth(entication|ori[sz]ation)"),
    Cue("breadth", "subject", "architectural", 2.0, "It reaches across the project",
        rf"{_WHOLE}|(system|company|org|platform|app)[- ]wide|cross[- ](cutting|service|team)"
        r"|(between|across) ~ (services|teams|regions|products)|(multiple|several|other) teams"),
    Cue("irreversible", "subject", "architectural", 2.4, "A mistake would be hard to undo",
        r"irreversibl\w+|breaking changes?|backwards?[- ]incompatib\w+"
        r"|(zero|no|without)[- ]downtime"
        r"|(drop|delete|purge|wipe|truncate|migrate|backfill|rewrite|rotate|re-?encrypt) ~~"
        r" (production|prod|live|customer) (\S+ )?(data\w*|db|tables?|records|keys|cluster|rows)"
        r"|(drop|delete|purge|wipe|truncate) ~ (tables?|columns?|database|data|rows|records) ~"
        r" (production|prod)|force[- ]push|rewrite ~ history|cut-?over|wire (format|protocol)"
        r"|on-disk format|(change|remove|break|deprecate|version)\w* ~ public (api|interface)"
        r"|external (clients|consumers|customers)|v2 of|next major"),
)
# fmt: on


@functools.cache
def compiled(pattern: str) -> re.Pattern[str]:
    for mark, most in (("~~", 10), ("~", 4)):
        pattern = pattern.replace(f" {mark} ", f"( [^ ¶]+){{0,{most}}}? ")
        pattern = pattern.replace(f"|{mark} ", f"|([^ ¶]+ ){{0,{most}}}?")
    pattern = re.sub(r"(?<!\\)\((?!\?)", "(?:", pattern)
    return re.compile(rf"(?<![\w-])(?:{pattern})(?!\w)")
