"""Code for a script, which checks that its own Spark session turns away a client with no secret."""

CLOSED_TO_STRANGERS = """
import psutil, socket, urllib.error, urllib.request
from concurrent.futures import ThreadPoolExecutor
from pyspark.java_gateway import ensure_callback_server_started

def answer(address, question):
    with socket.create_connection(address, timeout=1) as connection:
        try:
            connection.sendall(question)
            return connection.recv(100)
        except OSError:
            return b""

def status(url):
    try:
        return urllib.request.build_opener(urllib.request.ProxyHandler({})).open(url).status
    except urllib.error.HTTPError as error:
        return error.code

def reaches(url, conf):
    spark_package = sc._jvm.org.apache.spark
    entries = getattr(getattr(spark_package.internal.config, "package$"), "MODULE$")
    security = spark_package.SecurityManager(conf, sc._jvm.scala.Option.empty(), entries.AUTH_SECRET_FILE())
    client = spark_package.rpc.RpcEnv.create("check", "127.0.0.1", 0, conf, security, True)
    try:
        return bool(client.setupEndpointRefByURI(url))
    except Exception:
        return False
    finally:
        client.shutdown()

conf = sc.getConf()
lines = {each: " ".join(each.info["cmdline"] or ()) for each in psutil.process_iter(["cmdline"])}
secret, token = conf.get("spark.authenticate.secret"), sc._gateway.gateway_parameters.auth_token
ui, _, ui_token = sc.uiWebUrl.rpartition("/")
assert not [line for line in lines.values() if secret in line or token in line or ui_token in line]
assert os.stat(conf.get("spark.paceline.credentials")).st_mode & 0o077 == 0

for page in ("/jobs/", "/environment/", "/api/v1/applications", "/metrics/json/"):
    assert (status(ui + page), status(sc.uiWebUrl + page)) == (403, 200), page

driver = psutil.Process(int(sc._jvm.java.io.File("/proc/self").getCanonicalFile().getName()))
jvms = {driver, *(each for each, line in lines.items() if conf.get("spark.paceline.credentials") in line)}
assert len(jvms) >= 3, "the driver, the master and an executor"
ports = {each.laddr.port for jvm in jvms for each in jvm.net_connections() if each.status == "LISTEN"}
WHAT_IS_JAVA = b"r\\nu\\njava\\nrj\\ne\\n"
own = ("127.0.0.1", sc._gateway.gateway_parameters.port)
assert own[1] in ports and answer(own, f"A\\n{token}\\ne\\n".encode() + WHAT_IS_JAVA).startswith(b"!y")
with ThreadPoolExecutor(len(ports)) as pool:
    answers = list(pool.map(lambda port: answer(("127.0.0.1", port), WHAT_IS_JAVA), ports))
assert not [each for each in answers if each.startswith(b"!y")]

ensure_callback_server_started(sc._gateway)
assert answer(("127.0.0.1", sc._gateway._callback_server.port), b"c\\nnone\\ntoString\\ne\\n") == b""

stranger = sc._jvm.org.apache.spark.SparkConf(False).set("spark.rpc.lookupTimeout", "5s")
driver_url = f"spark://CoarseGrainedScheduler@{conf.get('spark.driver.host')}:{conf.get('spark.driver.port')}"
for url in (sc.master.replace("ray:", "spark:"), driver_url):
    assert (reaches(url, stranger), reaches(url, conf._jconf)) == (False, True), url
"""
