"""Stores that encrypt, throttle, lose answers or are old, and keys that come from an AWS profile."""

import base64
import hashlib
import re
from dataclasses import replace

import pytest
from s3_kit import KEY, SECRET, S3Server
from s3_proxy import error, running_proxy

from paceline.dsl.errors import PipelineError
from paceline.dsl.pipeline import Settings, SparkSettings
from paceline.store.backends.s3 import bucket, client
from paceline.store.backends.s3.options import PREFIX
from paceline.store.run_store import PublishError

SSE, KMS_KEY = "x-amz-server-side-encryption", "x-amz-server-side-encryption-aws-kms-key-id"
CUSTOMER_KEY = bytes(range(32))
WITH_KEY = {"SSECustomerAlgorithm": "AES256", "SSECustomerKey": CUSTOMER_KEY}
SSE_C = {"encryption.algorithm": "SSE-C", "encryption.key": base64.b64encode(CUSTOMER_KEY).decode()}


@pytest.fixture
def proxy(s3):
    with running_proxy(s3) as running:
        yield running


@pytest.fixture
def project(s3_project, proxy):
    s3_project.environ["AWS_ENDPOINT_URL"] = proxy.endpoint
    s3_project.add("a")
    return s3_project


@pytest.fixture(autouse=True)
def waited(monkeypatch):
    """The pauses between retries, which take no real time."""
    pauses = []
    monkeypatch.setattr(client, "sleep", pauses.append)
    monkeypatch.setattr(client, "monotonic", lambda: sum(pauses))
    client._client_for.cache_clear()  # a port may be used again, and a client remembers giving up
    return pauses


def state(project, options):
    project.settings = Settings(spark=SparkSettings(conf={PREFIX + k: v for k, v in options.items()}))


def publishes_twice(project):
    for project.version in ("v1", "v2"):
        assert project.run(force=True) == ["a"]
        assert project.held("out/a") == project.written(project.version)
    assert (project.stale(), project.leftovers()) == ({}, [])


@pytest.mark.parametrize(
    ("options", "headers"),
    [
        ({"encryption.algorithm": "SSE-KMS", "encryption.key": "k1"}, {SSE: "aws:kms", KMS_KEY: "k1"}),
        (
            {"server-side-encryption-algorithm": "SSE-KMS", "bucket.lab.server-side-encryption.key": "k2"},
            {SSE: "aws:kms", KMS_KEY: "k2"},
        ),
        (
            {"encryption.algorithm": "AES256", "acl.default": "BucketOwnerFullControl"},
            {SSE: "AES256", "x-amz-acl": "bucket-owner-full-control"},
        ),
    ],
)
def test_every_object_gets_the_stated_encryption_and_acl(project, proxy, options, headers):
    """Claims and receipts too: a bucket's policy may refuse any other."""
    state(project, options)
    proxy.rule = lambda request: (
        request.makes_object and not headers.items() <= request.headers.items() and error(403, "AccessDenied")
    )
    project.run()
    assert [proxy.kept_for(project.at(f"out/a/{name}")) for name in project.held("out/a")] == [headers] * 3


def test_a_copy_keeps_a_kms_key_that_only_the_script_knew(project, proxy):
    store = project.open()
    staged = store.stage(project.applications["a"], 1, 1)
    S3Server(proxy.port).write(
        f"{staged[0]}/part", "1", ServerSideEncryption="aws:kms", SSEKMSKeyId="its-own"
    )
    project.publish(store, "a", staged)
    assert proxy.kept_for(project.at("out/a/part")) == {SSE: "aws:kms", KMS_KEY: "its-own"}


ALL_USERS = '<Grantee xsi:type="Group"><URI>http://acs.amazonaws.com/groups/global/AllUsers</URI></Grantee>'


def user(name):
    return f'<Grantee xsi:type="CanonicalUser"><ID>{name}</ID></Grantee>'


@pytest.mark.parametrize(
    ("grant", "kept"),
    [
        (f"{ALL_USERS}<Permission>READ</Permission>", {"x-amz-acl": "public-read"}),
        (f"{user('them')}<Permission>FULL_CONTROL</Permission>", {"x-amz-acl": "bucket-owner-full-control"}),
        (f"{user('us')}<Permission>FULL_CONTROL</Permission>", {}),
        (None, {}),
    ],
    ids=["public", "the bucket's owner", "private", "not readable"],
)
def test_a_copy_keeps_an_acl_that_only_the_script_knew_and_spreads_it_to_no_other(
    project, proxy, grant, kept
):
    def acl(request):
        grants = f"<Grant>{grant}</Grant>" if request.path.endswith("shared") else ""
        policy = (
            '<AccessControlPolicy xmlns:xsi="http://www.w3.org/2001/XMLSchema-instance"><Owner><ID>us</ID>'
            f"</Owner><AccessControlList>{grants}</AccessControlList></AccessControlPolicy>"
        )
        return request.query == "acl" and ((200, policy.encode()) if grant else error(403, "AccessDenied"))

    proxy.rule = acl
    project.files = {"private": "1", "shared": "2"}
    project.run()
    assert [proxy.kept_for(project.at(f"out/a/{name}")) for name in project.files] == [{}, kept]


def test_a_copy_in_parts_keeps_its_key_its_acl_and_its_metadata(project, proxy, s3, monkeypatch):
    monkeypatch.setattr(bucket, "_PART_SIZE", 5 * 2**20)  # the least that S3 takes
    state(project, {"encryption.algorithm": "SSE-KMS", "encryption.key": "k", "acl.default": "Private"})
    store, text = project.open(), "0123456789" * 600_000
    staged = store.stage(project.applications["a"], 1, 1)
    s3.write(f"{staged[0]}/part", text, Metadata={"x-amz-iv": "for-the-client"})
    project.publish(store, "a", staged)
    assert sum("partNumber" in each.query for each in proxy.requests) == 2
    assert project.held("out/a") == {"part": text}
    assert proxy.kept_for(project.at("out/a/part")) == {SSE: "aws:kms", KMS_KEY: "k", "x-amz-acl": "private"}
    assert s3.head(project.at("out/a/part"))["Metadata"] == {"x-amz-iv": "for-the-client"}


def test_a_customers_key_can_be_turned_on_and_then_stays_on_the_output(project, proxy):
    s3 = S3Server(proxy.port)
    project.run()  # its receipt and its files must then be read without the key
    state(project, SSE_C)
    for version in ("v2", "v3"):
        store = project.open()
        staged = store.stage(project.applications["a"], 1, 1)
        s3.write(f"{staged[0]}/schema", version, **WITH_KEY)
        project.publish(store, "a", staged)
        store.close()
        assert s3.read(project.at("out/a/schema"), **WITH_KEY) == version
    with pytest.raises(s3.client.exceptions.ClientError):
        s3.read(project.at("out/a/schema"))
    assert (project.stale(), project.leftovers()) == ({}, [])
    state(project, {})
    with pytest.raises(PipelineError, match=r"\(SSE-C\), state that key"):
        project.open()


def test_an_isolated_applications_own_acl_is_refused_with_the_cure(project):
    project.add("a", isolated=True, spark=SparkSettings(conf={PREFIX + "acl.default": "PublicRead"}))
    with pytest.raises(PipelineError, match=rf"would be lost.*{PREFIX}bucket\.lab\."):
        project.open()
    project.change("a", outputs=(replace(project.applications["a"].outputs[0], write="in-place"),))
    assert project.run() == ["a"]


@pytest.mark.parametrize(
    "answer",
    [error(503, "SlowDown"), error(500, "InternalError"), error(200, "InternalError"), (502, b""), "hang up"],
    ids=str,
)
def test_a_store_that_refuses_copies_for_a_minute_is_waited_for(project, proxy, waited, answer):
    project.files = {"part": "1"}
    proxy.rule = lambda request: request.is_copy and sum(waited) < 60 and answer
    assert project.run() == ["a"]
    assert project.held("out/a") == project.files and sum(waited) >= 60


def test_every_request_may_be_throttled_or_lose_its_answer(project, proxy):
    refused = set()

    def every_other_time(request):
        name = (request.method, request.path, request.query, request.body)
        refused.symmetric_difference_update({name})
        if name not in refused:
            return None
        if request.method in ("GET", "HEAD"):
            return error(503, "SlowDown")
        proxy.pass_on(request)
        return "hang up"

    proxy.rule = every_other_time
    publishes_twice(project)


def test_a_store_that_stays_busy_is_given_up_and_the_old_output_stays(project, proxy, waited):
    project.files = {"part": "old"}
    project.run()
    proxy.rule = lambda request: request.is_copy and error(503, "SlowDown")
    project.files = {"part": "new"}
    with pytest.raises(PublishError, match="SlowDown"):
        project.run(force=True)
    assert 60 < sum(waited) < 150
    assert (project.held("out/a"), project.stale(), project.leftovers()) == ({"part": "old"}, {}, [])


def failing_to_delete(proxy, name, code, times):
    """The other keys of the request are deleted, and the answer has status 200."""
    refusals = []

    def rule(request):
        found = re.search(rb"<Object><Key>([^<]*%b)</Key></Object>" % name, request.body)
        if not (request.is_bulk_delete and found and len(refusals) < times):
            return None
        refusals.append(found[1])
        headers = {k: v for k, v in request.headers.items() if k != "content-md5"}
        proxy.pass_on(replace(request, body=request.body.replace(found[0], b""), headers=headers))
        return 200, b"<DeleteResult><Error><Key>%b</Key><Code>%b</Code></Error></DeleteResult>" % (
            found[1],
            code,
        )

    proxy.rule = rule
    return refusals


def test_a_key_that_fails_within_a_bulk_delete_is_tried_again(project, proxy):
    refusals = failing_to_delete(proxy, b"out/a/part-v1", b"InternalError", times=3)
    publishes_twice(project)
    assert len(refusals) == 3


def test_a_key_that_may_not_be_deleted_fails_the_publish_with_no_wait(project, proxy, waited):
    project.run()
    failing_to_delete(proxy, b"out/a/part-v1", b"AccessDenied", times=100)
    project.version = "v2"
    with pytest.raises(PublishError, match=r"half-way: AccessDenied.*part-v1"):
        project.run(force=True)
    assert "_SUCCESS" not in project.held("out/a") and not waited


def test_an_old_store_needs_md5_and_knows_no_other_checksum_and_no_condition(project, proxy):
    def old(request):
        md5 = base64.b64encode(hashlib.md5(request.body).digest()).decode()
        if request.is_bulk_delete and request.headers.get("content-md5") != md5:
            return error(400, "MissingContentMD5")
        is_new = any("checksum" in name or name == "if-none-match" for name in request.headers)
        return is_new and error(501, "NotImplemented")

    proxy.rule = old
    publishes_twice(project)
    assert any(each.is_bulk_delete for each in proxy.requests)


def test_s3as_settings_for_stores_with_no_bulk_delete_and_old_listings_are_followed(project, proxy):
    state(project, {"multiobjectdelete.enable": "false", "list.version": "1"})
    proxy.rule = lambda request: (
        (request.is_bulk_delete or "list-type" in request.query) and error(501, "NotImplemented")
    )
    publishes_twice(project)


def test_the_endpoint_the_region_and_the_keys_can_come_from_a_profile(project, proxy, monkeypatch):
    config = project.write("aws/config", f"[profile lab]\nregion = lab-7\nendpoint_url = {proxy.endpoint}\n")
    keys = project.write("aws/keys", f"[lab]\naws_access_key_id = {KEY}\naws_secret_access_key = {SECRET}\n")
    monkeypatch.setenv("AWS_CONFIG_FILE", str(config))
    monkeypatch.setenv("AWS_SHARED_CREDENTIALS_FILE", str(keys))
    monkeypatch.setenv("AWS_PROFILE", "lab")
    project.environ = {}
    assert project.run() == ["a"]
    assert all(re.search(rf"={KEY}/\d+/lab-7/s3/", each.headers["authorization"]) for each in proxy.requests)
    assert project.held("out/a") == project.written("v1")
