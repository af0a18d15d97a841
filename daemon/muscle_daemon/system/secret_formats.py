"""List the forms in which issuers make tokens, and in which people write passwords."""

import re
from typing import NamedTuple

from muscle_daemon.system.secret_values import NAME


class Format(NamedTuple):
    rule: str
    label: str
    marks: list[str]
    """Every match holds one of these strings, so only lines that do are searched."""
    pattern: str
    """It is compiled on first use, since most projects need few of them."""
    needs: str = ""
    """Every match also holds this string, which is quicker to look for than the pattern."""


# No letter or digit may precede a token, unless it ends `\n` or a colour code in a pasted log.
_BEFORE_A_TOKEN = r"(?:(?<![A-Za-z0-9])|(?<=\\n)|(?<=[\[;]\dm)|(?<=[\[;]\d\dm)|(?<=;\d{3}m))"
_SERVICES = [
    ("age key", "AGE-SECRET", r"AGE-SECRET-KEY-1[A-Z\d]{58}"),
    ("Atlassian token", "ATATT3", r"ATATT3[\w=-]{100,}"),
    ("Azure client secret", "Q~", r"[\w~.]{3}\dQ~[\w~.-]{31,34}"),
    ("Databricks token", "dapi", r"dapi[a-f\d]{32}"),
    ("DigitalOcean token", "_v1_", r"do[opr]_v1_[a-f\d]{64}"),
    ("Discord webhook", "/webhooks/", r"discord(?:app)?\.com/api/webhooks/\d{16,20}/[\w-]{60,}"),
    ("Docker token", "dckr_", r"dckr_[op]at_[\w-]{27,}"),
    ("Doppler token", "dp.", r"dp\.(?:pt|st|sa)\.[\w.-]{40,}"),
    ("Google client secret", "GOCSPX-", r"GOCSPX-[\w-]{28}"),
    ("Grafana token", "glsa_", r"glsa_[A-Za-z\d]{32}_[a-f\d]{8}"),
    ("Linear key", "lin_api_", r"lin_api_[A-Za-z\d]{40}"),
    ("Mailchimp key", "-us", r"[a-f\d]{32}-us\d\d?\b"),
    ("New Relic key", "NRAK-", r"NRAK-[A-Z\d]{27}"),
    ("Notion token", "ntn_", r"ntn_\d{11}[A-Za-z\d]{32,}"),
    ("PlanetScale token", "pscale_", r"pscale_(?:pw|tkn|oauth)_[\w-]{32,}"),
    ("Postman key", "PMAK-", r"PMAK-[a-f\d]{24}-[a-f\d]{34}"),
    ("RubyGems key", "rubygems_", r"rubygems_[a-f\d]{48}"),
    ("Sentry token", "sntry", r"sntry[su]_[\w+/=]{60,}"),
    ("Shopify token", "shpat_ shpss_ shpca_ shppa_", r"shp(?:at|ss|ca|pa)_[a-fA-F\d]{32}"),
    ("Sonar token", "squ_ sqp_ sqa_", r"sq[upa]_[a-f\d]{40}"),
    ("Square token", "sq0", r"sq0(?:atp|csp)-[\w-]{22,}"),
    ("Supabase token", "sbp_ sb_secret_", r"sbp_[a-f\d]{40}|sb_secret_[\w-]{30,}"),
    ("Telegram bot token", ":AA", r"(?:bot)?\d{8,10}:AA[\w-]{32,}"),
    ("Terraform token", ".atlasv1.", r"[A-Za-z\d]{14}\.atlasv1\.[\w=-]{60,}"),
    ("Vault token", "hvs. hvb.", r"hv[sb]\.[\w-]{24,}"),
]
TOKENS = [
    Format(rule, label, marks.split(), rf"{_BEFORE_A_TOKEN}(?:{pattern})")
    for rule, label, marks, pattern in [
        ("aws-key", "AWS access key", "AKIA ASIA", r"(?:AKIA|ASIA)[A-Z0-9]{16}\b"),
        (
            "github-token",
            "GitHub token",
            "ghp_ gho_ ghu_ ghs_ ghr_ github_pat_",
            r"gh[pousr]_[A-Za-z0-9]{20,}|github_pat_\w{22,}",
        ),
        (
            "gitlab-token",
            "GitLab token",
            "glpat- glrt- gldt- glptt-",
            r"gl(?:pat|rt|dt|ptt)-[\w-]{20,}",
        ),
        ("slack-token", "Slack token", "xox xapp-", r"(?:xox[abeprs]|xapp)-[A-Za-z0-9-]{12,}"),
        ("slack-webhook", "Slack webhook", "hooks.slack", r"hooks\.slack\.com/services/[\w/]{24,}"),
        (
            "stripe-key",
            "Stripe key",
            "k_live_ k_test_ whsec_",
            r"[sr]k_(?:live|test)_[A-Za-z0-9]{12,}|whsec_[A-Za-z0-9]{32,}",
        ),
        ("model-key", "Model API key", "sk-", r"(?<!-)sk-(?=[\w-]{0,200}[A-Z0-9])[\w-]{20,}"),
        ("google-key", "Google API key", "AIza", r"AIza[\w-]{35}"),
        ("npm-token", "npm token", "npm_", r"npm_[A-Za-z0-9]{36}"),
        ("pypi-token", "PyPI token", "pypi-Ag", r"pypi-Ag[\w-]{40,}"),
        ("huggingface-token", "Hugging Face token", "hf_", r"hf_[A-Za-z0-9]{34,}"),
        ("sendgrid-key", "SendGrid key", "SG.", r"SG\.[\w-]{22}\.[\w-]{43}"),
        ("jwt", "Signed web token", ".eyJ", r"eyJ[\w-]{8,2000}\.eyJ[\w-]{8,}\.[\w-]{16,}"),
        (
            "model-key",
            "Model API key",
            "gsk_ xai- pplx- r8_",
            r"(?:gsk_|xai-|pplx-|r8_)[A-Za-z\d]{36,}",
        ),
        *(("service-token", *row) for row in _SERVICES),
    ]
]

_PARTS = {
    # A name that ends as those of secrets do.
    "NAMED": rf"[\w.:/-]{{0,60}}?(?P<name>{NAME})",
    "QUOTED": r"(?P<quote>\\?[\"'])(?P<value>(?:(?!(?P=quote))[^\n]){1,200})(?P=quote)",
    "WORD": r"\\?[\"']?(?P<value>[^\s\"'`$<{-]"
    # A closing brace ends a word, unless the word opened it.
    r"(?:\{[\w.:|\[\] -]{1,80}\}|(?!\{[\w.:|\[\] -]{1,80}\})[^\s\"'`}]){3,200}?)(?=\\?[\s\"'`}]|$)",
    "TEXT": r"\s{0,40}(?:<!\[CDATA\[)?(?P<value>[^\s<>]{3,200}?)(?:\]\]>)?\s{0,40}<",
    "ARGUMENT": r"\s*(?:\"[^\"\n]*\"|'[^'\n]*'|[\w$.>-]+)\s*,\s*",
}
_NAME_MARKS = "passw passp pwd _pass secret token credential apikey api_key api-key _key"
_BEFORE_A_COMMA = " ".join(
    f"{end}{quote},"
    for end in ("password", "pwd", "pass", "secret", "token", "key")
    for quote in "'\""
)


def _form(marks: str, pattern: str, needs: str = "") -> Format:
    whole = re.sub(f"(?<!PASS)(?:{'|'.join(_PARTS)})", lambda part: _PARTS[part[0]], pattern)
    return Format("credential", "Credential", marks.split(), f"(?im){whole}", needs)


# A match starts on a line that has one of its marks, in lower case. The group `value` is a
# password, unless a group `name` calls it a key or a token.
PASSWORDS = [
    # SQL
    _form(
        "password",
        r"(?<=[\w,]) +(?<!the )(?<!a )password(?:\s+|\s*=\s*(?=N')|\s*=? *password *\()[NE]?"
        r"(?=')QUOTED",
    ),
    _form("password", r"^[ \t]*(?-i:PASSWORD) +QUOTED"),
    _form("password", r"\bset password for \S+ *= *(?:password *\()?QUOTED"),
    _form("identified", r"\bidentified\s+(?:with \S+ )?by\s+(?:password )?QUOTED"),
    _form("identified", r"\b(?-i:IDENTIFIED BY) (?P<value>[a-z][\w#$]*\d[\w#$]*)"),
    # A name and its value stand apart: XML, Terraform, Kubernetes, JSON
    _form(
        _NAME_MARKS,
        r"\b(?:name|key|id)=[\"']NAMED[\"'](?:\s+[\w:]+=\"[^\"\n]*\")*?\s+value=QUOTED",
        "value=",
    ),
    _form(_NAME_MARKS, r"\bvalue=QUOTED\s+(?:name|key)=[\"']NAMED[\"']", "value="),
    _form(
        _NAME_MARKS,
        r"\b(?:name|key|id)=[\"']NAMED[\"'][^<>\n]{0,80}(?<!/)>(?:\s*<value>)?TEXT/",
        "</",
    ),
    _form(
        _NAME_MARKS,
        r"<[\w-]*(?:name|key)>NAMED</[\w-]+>\s*(?:<[\w-]*type>[^<]*<[^>]+>\s*)?<[\w-]*(?:value|"
        r"string)>TEXT",
        "</",
    ),
    _form(_NAME_MARKS, r"<NAMED(?: [^<>\n]{0,200})?(?<!/)>TEXT/[\w.:-]*(?P=name)>", "</"),
    _form(_NAME_MARKS, r"<NAMED value=QUOTED", "value="),
    _form(_NAME_MARKS, r"\bvariable \"NAMED\" *\{[^{}]{0,400}?\bdefault *= *QUOTED", "variable"),
    _form(
        "passw passp pwd secret apikey",
        r"^ *NAMED:\n(?: +(?:type|description|noecho):.*\n){0,3} +(?:default|value): *WORD",
    ),
    _form(
        _NAME_MARKS,
        r"(?:name|key)[\"']? *[:=] *[\"']?NAMED[\"']?,?\s+(?:type *=.*\s+)?[\"']?\w*value"
        r"[\"']? *[:=] *WORD",
        "value",
    ),
    # Connection strings
    _form(
        "passw pwd",
        r"[;\"' ](?:password|pwd) *= *\{(?P<value>(?![a-z_]+\.)[^\s{}]*\d[^\s{}]*)\}(?=[;\"'])",
    ),
    _form(
        "passw pwd key= secret=",
        r"(?<=[;?&])[ ]?(?P<name>password|pwd|\w*(?:account|access)key|\w*secret)=(?P<value>[^"
        r"\s;&\"'`<]{3,200})",
    ),
    _form("key= appid= token=", r"[?&](?P<name>api_?key|appid|\w*token)=(?P<value>[\w-]{20,200})"),
    _form("sig=", r"[?&](?:amp;)?sig=(?P<value>[\w%+/=]{40,100})"),
    _form("@tcp(", r"\w:(?P<value>[^\s\"'`:]{3,200})@tcp\("),
    _form(
        "oracle: sqlplus", r"(?:jdbc:oracle:\w+:|\bsqlplus (?:-\w+ )*)\w+/(?P<value>[^\s@]{3,200})@"
    ),
    # Command lines and plain settings
    _form("--pass --pwd -password -token -secret -key", r"--NAMED +(?=\S*\d)WORD"),
    _form("sshpass", r"\bsshpass +-p *WORD"),
    _form("mysql mariadb", r"\b(?:mysql|mariadb)[\w-]* .{0,200}? ?(?<= )(?-i:-p)WORD"),
    _form("sqlcmd mosquitto_", r"\b(?:sqlcmd|mosquitto_\w+) .{0,200}?(?<= )(?-i:-P) *WORD"),
    _form(
        "login mongo",
        r"\b(?:(?:docker|podman|az|oc|cf|registry) login|mongo\w*) .{0,200}?(?<= )(?-i:-p) +WORD",
    ),
    _form("net use", r"\bnet use .{0,200}?/user:\S+ +(?!/)WORD"),
    _form("_header", r"_header +NAMED +QUOTED"),
    _form("redis-cli", r"\bredis-cli .{0,200}?(?<= )-a +WORD"),
    _form("curl", r"\bcurl .{0,200}?(?:-u|--user) +[\"']?[\w.@-]+:WORD"),
    _form("chpasswd", r"[\"' ]\w+:(?P<value>[^\s\"']{3,200})[\"']? *\| *(?:sudo )?chpasswd"),
    _form("--password-stdin", r"\becho +WORD[\"']? *\|.{0,200}--password-stdin"),
    _form("securestring", r"\bConvertTo-SecureString +(?:-String +)?QUOTED.{0,40}-AsPlainText"),
    _form("storepass keypass pass:", r"(?:-(?:store|key)pass +|-pass(?:in|out)? pass:)WORD"),
    _form(_NAME_MARKS, r"\$\{NAMED:-(?P<value>[^\s\"'`$<{}]{3,200})\}", "${"),
    _form("passw secret", r"\$\{NAMED:(?![-?+=])(?P<value>[^\s\"'`$<{}]{3,200})\}", "${"),
    _form(
        "passw pwd _pass secret requirepass masterauth",
        r"^[ \t]*(?:(?-i:ENV) +|set )?(?:NAMED|requirepass|masterauth)[ \t]+(?![=:]|\w+\()"
        r"(?=\S*\d\S*$)WORD",
    ),
    _form("password", r"^[ \t]*\w+(?-i:Password) +QUOTED[ \t]*$"),
    _form("token _key", r"^(?-i:ENV) +NAMED +WORD", "env "),
    # Calls and macros
    _form("hmac", r"\b(?P<name>hmac)(?:\d+|\.new|ShaKeyFor)\(b?QUOTED"),
    _form("#define", r"^[ \t]*#define +NAMED +[@L]?QUOTED"),
    _form(_BEFORE_A_COMMA, r"\b(?:define|set\w*|put\w*|add\w*) ?\( *[\"']NAMED[\"'], *QUOTED"),
    _form("password(", r"(?:\.|->)(?:set|with)?_?password\(QUOTED\)"),
    _form(
        "login auth( auth=( credential authentication(",
        r"(?:\.login\(|basic_?auth\(|\bauth=\(|Credentials?\(|"
        r"PasswordAuthentication\()ARGUMENTQUOTED",
    ),
    _form(
        "getconnection( mysql pdo( dbi->",
        r"(?:getConnection|DBI->connect|mysqli(?:_connect)?|mysql_connect|new \\?PDO)"
        r"\(ARGUMENTARGUMENTQUOTED",
    ),
]
