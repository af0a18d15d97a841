"""The ordinary ways of writing a password, and what only looks like one. All are invented."""

import pytest

from muscle_daemon.system.masking import mask_source
from muscle_daemon.system.secrets import find_secrets

IN_CODE = """\
CREATE USER app WITH PASSWORD '@@';
create role app login encrypted password '@@';
ALTER ROLE app\\n  PASSWORD '@@';
CREATE LOGIN app WITH PASSWORD = N'@@';
CREATE LOGIN app WITH PASSWORD = '@@', CHECK_POLICY = OFF;
CREATE USER 'app'@'%' IDENTIFIED BY '@@';
ALTER USER app IDENTIFIED WITH mysql_native_password BY '@@';
CREATE USER app IDENTIFIED BY "@@";
SET PASSWORD FOR 'app'@'%' = PASSWORD('@@');
CREATE USER MAPPING FOR app SERVER s OPTIONS (user 'app', password '@@');
var c = "Server=db;Database=shop;User Id=sa;Password=@@;";
c = "Driver={SQL Server};Server=db;Uid=sa;Pwd={@@};"
c = "host=db user=app password=@@ dbname=shop"
String u = "jdbc:postgresql://db/shop?user=app&password=@@&ssl=true";
String u = "jdbc:oracle:thin:app/@@@db:1521:orcl";
uri = "mongodb+srv://app:@@@cluster0.mongodb.net/shop"
dsn := "app:@@@tcp(db:3306)/shop"
define('DB_PASSWORD', '@@');
#define WIFI_PASSWORD "@@"
props.put("mail.smtp.password", "@@");
source.setPassword("@@");
server.login("ops@shop.io", "@@")
requests.get(url, auth=("app", "@@"))
new NetworkCredential("app", "@@");
DriverManager.getConnection(url, "app", "@@");
$db = new PDO($dsn, 'app', '@@');
$link = mysqli_connect("db", "app", "@@", "shop");
const mail = { user: "app", pass: "@@" };
dbPass = "@@"
mysql -h db -u app -p'@@' shop
sqlcmd -S db -U sa -P "@@"
docker login -u app -p @@ registry.shop.io
redis-cli -h db -a @@ ping
echo 'app:@@' | chpasswd
net use Z: //files/share /user:app @@ /persistent:no
DBI->connect($dsn, "app", "@@");
export PGPASSWORD=@@
$p = ConvertTo-SecureString "@@" -AsPlainText -Force"""
IN_SETTINGS = """\
  master_password = "@@"
variable "db_password" {\\n  type    = string\\n  default = "@@"\\n}
environment {\\n  name  = "DB_PASSWORD"\\n  value = "@@"\\n}
{"ParameterKey": "DbPassword", "ParameterValue": "@@"}
DbPassword:\\n    Type: String\\n    Default: @@
- name: DB_PASSWORD\\n  value: "@@"
<add key="SmtpPassword" value="@@" />
<add value="@@" key="SmtpPassword" />
<add name="Shop" connectionString="Data Source=db;User ID=sa;Password=@@" />
<property name="hibernate.connection.password">@@</property>
<name>javax.jdo.option.ConnectionPassword</name>\\n<value>@@</value>
<key>AdminPassword</key>\\n<string>@@</string>
<password><![CDATA[@@]]></password>
<wsse:Password Type="text">@@</wsse:Password>
<password>\\n  @@\\n</password>
<user username="admin" password="@@" roles="manager"/>
spring.datasource.password=@@
password: ${DB_PASSWORD:@@}
requirepass @@
storePassword '@@'
ENV DB_PASSWORD @@"""
FORMS = [
    (form.replace("\\n", "\n"), code)
    for forms, code in ((IN_CODE, True), (IN_SETTINGS, False))
    for form in forms.split("\n")
]
NO_SECRETS = """\
spec:\\n  encryptedData:\\n    user: x\\n    password: AgBx91LmQ4vTz7RpW2kYc8NdH3sJf6UeA1oGi5
password: ENC[AES256_GCM,data:Zk3Lq9Xw1Rt7,iv:Pa8Ue3Gm5Yd2,type:str]
db.password=ENC(Zk3Lq9Xw1Rt7Pa8Ue3Gm5Yd2)
password: '{cipher}Zk3Lq9Xw1Rt7Pa8Ue3Gm5Yd2'
<password>{Zk3Lq9Xw1Rt7Pa8Ue3Gm5Yd2=}</password>
encrypted_password: Zk3Lq9Xw1Rt7Pa8Ue3Gm5Yd2
password: "$2b$12$Zk3Lq9Xw1Rt7Pa8Ue3Gm5Yd2Hs6Jf0Bc4Nv"
CREATE ROLE app PASSWORD 'md5a3f1c9e07b2d4865a3f1c9e07b2d4865';
password: arn:aws:secretsmanager:eu-west-1:210987654321:secret:db-Zk3Lq9
password: op://Production/db2/password
password: vault:kv/data/db2#pw1
password: projects/4711/secrets/db-pw/versions/3
password: /run/secrets/db_pw2
password: "@Microsoft.KeyVault(VaultName=kv2;SecretName=db1)"
password = random_password.db2.result
$options[CURLOPT_USERPWD] = "$account[0]:$account[1]";
$password = "{$user->pin}2024";
password = "#{prefix}-2024-#{suffix}"
password = f"{prefix}2024{suffix}"
password = "$(cat /run/pw1)"
password: <%= ENV.fetch("PW1") %>
c = $"Server=db;Password={settings.Db2};"
CREATE USER app PASSWORD :'app_pw2';
<string name="password">Passwort</string>
<input name="password" value="" autocomplete="current-password">
next_page_token: Zk3Lq9Xw1Rt7Pa8Ue3Gm5Yd2
token = "0x9f2c41e07b5d8a63c1e94f70b2d58a6c3e1f9b47"
  password VARCHAR(255),
secret: shop-db-2024
Enter the password 'twice' to go on."""


@pytest.mark.parametrize(("form", "code"), FORMS)
@pytest.mark.parametrize("value", ["Maple-canyon-47", "t9Kq2vXw7Lm4", "Wint3r!Harb0r"])
def test_a_password_is_found_and_masked(form, code, value):
    text = form.replace("@@", value, 1)
    found = [text[s.start : s.end] for s in find_secrets(text, code=code) if s.likely]
    assert len(found) == 1 and value in found[0]
    assert value[4:-2] not in mask_source(text, code=code).text


@pytest.mark.parametrize("form", [form for form, _ in FORMS if "'@@'" in form or ">@@<" in form])
def test_a_plain_word_is_masked_but_not_reported(form):
    text = form.replace("@@", "sunshine")
    assert "sunshine" not in mask_source(text).text
    assert not any(secret.likely for secret in find_secrets(text, code=True))


@pytest.mark.parametrize("text", NO_SECRETS.split("\n"))
@pytest.mark.parametrize("code", [True, False])
def test_ciphertext_references_and_templates_are_no_secrets(text, code):
    assert not [s for s in find_secrets(text.replace("\\n", "\n"), code=code) if s.likely]


RULES = r"""required|string|min:8|confirmed
required|string|size:64
bail|sometimes|digits_between:4,8
current_password:api|max:255
uuid|exists:tokens,sha256|max:64
required_with:password2
nullable|regex:/^\w{8,64}$/
trim|required|min_length[8]|matches[pass2]
min_length[12]
required,min=8,max=64
omitempty,base64,len=44"""
PARAMETERS = """\
%env(S3_PASSWORD)%
%env(base64:DB_PASSWORD)%
%env(default:db2.fallback:resolve:DB_PASS2)%
%app.s3.secret_key%
%db2-password%
#{Db2Password}
#{Db.Password1}#
#{S3}
#{Db2[Main].Password}
%{db2_password}
#{Db2.User}:#{Db2.Password}"""


@pytest.mark.parametrize("value", [*RULES.split("\n"), *PARAMETERS.split("\n")])
@pytest.mark.parametrize(
    "form",
    [
        "'password' => '@@',",
        "client_secret: '@@'",
        '"Db2Password": "@@",',
        '<add key="Db2Password" value="@@" />',
        '<add value="@@" name="S3Secret" />',
        'password = "@@"',
    ],
)
def test_validation_rules_and_parameters_are_neither_reported_nor_masked(form, value):
    text = form.replace("@@", value)
    for code in (True, False):
        assert not [s for s in find_secrets(text, code=code) if s.likely]
        assert mask_source(text, code=code).text == text


@pytest.mark.parametrize(
    "value",
    [
        "max:t9Kq2vXw7Lm4",
        "t9Kq|2vXw7Lm4",
        "required|t9Kq2vXw7Lm4",
        "t9%Kq2v%Xw7Lm4",
        "t9Kq{2V}Xw7L",
    ],
)
def test_a_password_that_resembles_them_is_masked_whole_and_its_name_is_not(value):
    text = f'<add key="Db2Password" value="{value}" />'
    assert [text[s.start : s.end] for s in find_secrets(text, code=False) if s.likely] == [value]
    assert mask_source(text, code=False).text == text.replace(value, "[MASKED]")
