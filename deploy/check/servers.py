"""Starts the real server as each overlay and the compose file would, calls it, and stops it.

The server and its store are then started again, and must still have every record.
"""

import base64
import contextlib
import glob
import json
import os
import pwd
import re
import signal
import socket
import time
import urllib.request

import cluster
import containers
from processes import DEPLOY, attempt, background, expect, expect_refusal, run, wait_until

RECORDS = 100


def seconds(text):
    return int(re.fullmatch(r"(\d+)s", text)[1])


def listens(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def http_get(port, path):
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    with direct.open(f"http://127.0.0.1:{port}{path}", timeout=10) as reply:
        return reply.read()


def passes(probe):
    """What the kubelet would find."""
    try:
        http_get(probe["httpGet"]["port"], probe["httpGet"]["path"])
    except OSError:
        return False
    return True


class Client:
    def __init__(self, keys, port):
        self.keys = keys
        self.stranger = ["perigee", "shell", f"--addr=127.0.0.1:{port}", f"--ca={keys}/ca.crt",
                         "--server-name=perigee-headless.perigee.svc"]
        self.shell = [*self.stranger, f"--cert={keys}/client.crt", f"--key={keys}/client.key"]

    def run(self, principal, statement):
        return attempt(*self.shell, f"--token-file={self.keys}/{principal}.token", "-c", statement)

    def write(self):
        register = f"register module '{DEPLOY.parent}/examples/util.lua'"
        expect_refusal(attempt(*self.shell, "-c", "show modules"), "token")
        token = f"--token-file={self.keys}/admin.token"
        expect(attempt(*self.stranger, token, "-c", "show modules").returncode != 0,
               "a client without a certificate got in")
        expect_refusal(self.run("app", register), "admin")
        inserts = "; ".join(f"insert into test.foo (PK, x) values ('{key}', 'snare')"
                            for key in range(RECORDS))
        done = self.run("admin", f"{register}; {inserts}")
        expect(done.returncode == 0, done.stderr)

    def read(self):
        done = self.run("app", "execute util.slice('x', 2, 4) on test.foo where PK='1'")
        expect('"nar"' in done.stdout, done.stdout + done.stderr)
        done = self.run("app", "select x from test.foo")
        found = done.stdout.count("snare")
        expect(found == RECORDS, f"{found} of {RECORDS} records are left\n{done.stderr}")


def check_settings(container, grace):
    """Gives the shutdown delay."""
    flags = run("perigee", "serve", "--help")
    for name in container.variables:
        expect(f"[{name}]" in flags, f"the server would ignore {name}")
    age, delay, drain = (seconds(container.variables.get(f"PERIGEE_{name}", "0s"))
                         for name in ("MAX_CONNECTION_AGE", "SHUTDOWN_DELAY", "DRAIN_TIMEOUT"))
    dns_ttl = lookup_pause = 30
    expect(age == 0 or delay > dns_ttl + max(1.1 * age, lookup_pause), "clients cannot leave in time")
    expect(grace > delay + drain, "the server would be killed while it drains")
    return delay


def postgresql(scratch, keys):
    """Gives a function that runs the database, and the Secret that docs/deployment.md asks for."""
    programs = sorted(glob.glob("/usr/lib/postgresql/*/bin"))[-1]
    account = pwd.getpwnam("postgres")
    home = scratch / "database"
    home.mkdir()
    for name in ("tls.crt", "tls.key", "app.token"):
        (home / name).write_bytes((keys / name).read_bytes())
        (home / name).chmod(0o600)
    for path in (home, *home.iterdir()):
        os.chown(path, account.pw_uid, account.pw_gid)
    options = {"user": account.pw_uid, "group": account.pw_gid, "cwd": home}
    run(f"{programs}/initdb", "--no-sync", "-U", "perigee", "-A", "scram-sha-256",
        "--pwfile=app.token", "data", **options)

    @contextlib.contextmanager
    def running():
        with background(f"{programs}/postgres", "-D", "data", "-h", "127.0.0.1", "-k", "", "--ssl=on",
                        f"--ssl_cert_file={home}/tls.crt", f"--ssl_key_file={home}/tls.key",
                        **options) as server:
            wait_until("PostgreSQL was ready",
                       lambda: attempt(f"{programs}/pg_isready", "-h", "127.0.0.1").returncode == 0,
                       server)
            try:
                yield
            finally:
                server.send_signal(signal.SIGQUIT)  # A kill would leave its shared memory behind.
                server.wait()

    url = (f"postgresql://perigee:{(keys / 'app.token').read_text()}@127.0.0.1/postgres"
           "?sslmode=verify-full&sslrootcert=/run/secrets/postgresql/ca.crt")
    return running, {"metadata": {"name": "perigee-postgresql"},
                     "data": {"url": base64.b64encode(url.encode()),
                              "ca.crt": base64.b64encode((keys / "ca.crt").read_bytes())}}


def valkey(scratch, stateful_set, secrets):
    """Gives a function that runs the overlay's Valkey."""
    pod = cluster.pod_of(stateful_set)["spec"]
    port = str(pod["containers"][0]["readinessProbe"]["tcpSocket"]["port"])
    container = containers.from_pod(scratch / "store", pod, secrets)

    @contextlib.contextmanager
    def running():
        with container.running() as process:
            wait_until("Valkey was ready", lambda: listens(int(port)), process)
            stranger = attempt("redis-cli", "-p", port, "DBSIZE").stdout
            expect("NOAUTH" in stranger, f"Valkey answers a client with no password: {stranger}")
            yield
            process.kill()
            process.wait()

    return running


def check_overlay(name, scratch, keys):
    objects = cluster.render(DEPLOY / "kubernetes" / name)
    secrets = cluster.render(keys)
    store = contextlib.nullcontext  # Each time, it ends with a crash and leaves its files.
    if name == "postgresql":
        store, secret = postgresql(scratch, keys)
        secrets.append(secret)
    for stateful_set in cluster.of_kind(objects, "StatefulSet"):
        store = valkey(scratch, stateful_set, secrets)

    [deployment] = cluster.of_kind(objects, "Deployment")
    template = deployment["spec"]["template"]
    [spec] = template["spec"]["containers"]
    ports = {port["name"]: port["containerPort"] for port in spec["ports"]}
    grace = template["spec"]["terminationGracePeriodSeconds"]
    container = containers.from_pod(scratch / "server", template["spec"], secrets)
    delay = check_settings(container, grace)
    client = Client(keys, ports["grpc"])

    with store(), container.running() as server:
        for probe in ("startupProbe", "livenessProbe", "readinessProbe"):
            wait_until(f"the {probe} passed", lambda: passes(spec[probe]), server)
        client.write()
        client.read()
        for port in (ports["metrics"], template["metadata"]["annotations"]["prometheus.io/port"]):
            expect(b"perigee_rpcs_total" in http_get(port, "/metrics"), "no metrics")

        stopped = time.monotonic()
        server.terminate()
        if delay > 0:
            wait_until("it turned unready", lambda: not passes(spec["readinessProbe"]), server)
            expect(passes(spec["livenessProbe"]), "not live during the delay")
            client.read()
        expect(server.wait(grace) == 0, "SIGTERM did not end it cleanly")
        expect(delay <= time.monotonic() - stopped < grace, "it stopped at the wrong time")
    with store(), container.running() as server:
        wait_until("its successor was ready", lambda: passes(spec["readinessProbe"]), server)
        client.read()


def check_compose(scratch, keys):
    project = json.loads(run("docker-compose", "-f", DEPLOY / "compose.yaml", "config",
                             "--format=json", env=os.environ | {"PERIGEE_SECRETS": str(keys)}))
    service = project["services"]["perigee"]
    grace = seconds(service["stop_grace_period"])
    container = containers.from_compose(scratch, project)
    check_settings(container, grace)
    health = service["healthcheck"]["test"][1:]
    expect(attempt(*health).returncode != 0, "healthy without a server")
    with container.running() as server:
        wait_until("it was healthy", lambda: attempt(*health).returncode == 0, server)
        client = Client(keys, service["ports"][0]["target"])
        client.write()
        client.read()
        server.terminate()
        expect(server.wait(grace) == 0, "SIGTERM did not end it cleanly")
    with container.running() as server:
        wait_until("its successor was healthy", lambda: attempt(*health).returncode == 0, server)
        client.read()
