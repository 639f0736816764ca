"""A provider and a consumer of Peppy's wire protocol, in plain zenoh and pycapnp.

Nothing here may import the project: a mistake shared by both ends of a test would go unseen.
"""

import json
import queue
import re
import threading
import time
from pathlib import Path

import capnp
import zenoh

SCHEMA = capnp.load(str(Path(__file__).with_suffix(".capnp")))
CAMERA = "contract/rgb_camera/v1"
RECORDING = "contract/episode_recording/v1"

REQUEST, PROBE = b"\x03\x00", b"\x03\x01"
ACK, RESPONSE, ERROR = b"\x01\x00", b"\x01\x01", b"\x01\x02"
COMPLETED, CANCELLED, ABANDONED, EXPIRED = b"\x00", b"\x01", b"\x02", b"\x03"
SIGNALLED, ALREADY_ENDED, UNKNOWN_GOAL = 0, 1, 2
RETENTION = 30
TIMEOUT = 5


def _encode(struct, **fields):
    return struct.new_message(**fields).to_bytes()


def _decode(struct, payload, *names):
    with struct.from_bytes(payload) as message:
        return [getattr(message, name) for name in names]


def _bytes(zbytes):
    return b"" if zbytes is None else zbytes.to_bytes()


def _pack_id(goal_id):
    return bytes([len(goal_id)]) + goal_id.encode("ascii")


def _split_id(payload):
    end = 1 + payload[0] if payload else 1
    if len(payload) < end or not re.fullmatch(rb"[A-Za-z0-9_-]+", payload[1:end]):
        raise ValueError("malformed goal id")
    return payload[1:end].decode(), payload[end:]


def _verdict(accepted, reason=""):
    text = reason.encode()
    return bytes([accepted]) + len(text).to_bytes(2, "big") + text


class _Peer:
    def __init__(self, endpoint):
        config = {
            "mode": "client",
            "namespace": "local",
            "connect": {"endpoints": [endpoint]},
            "scouting": {"multicast": {"enabled": False}, "gossip": {"enabled": False}},
            "timestamping": {"enabled": {"client": True}, "drop_future_timestamp": False},
        }
        self.session = zenoh.open(zenoh.Config.from_json5(json.dumps(config)))

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.close()

    def close(self):
        self.session.close()


class _Call:
    """A query with its reply key. Any thread may finish it."""

    def __init__(self, query, key):
        self.query, self.key, self.payload = query, key, _bytes(query.payload)

    def ack(self):
        self.query.reply(self.key, b"", attachment=ACK)

    def finish(self, payload, kind=RESPONSE):
        self.query.reply(self.key, payload, attachment=kind)
        self.query.drop()


class PlainProvider(_Peer):
    """A camera and a recorder whose inputs script their behaviour.

    Brightness 13 is a handler error, and 14 is dropped without an ack. By episode name:

    busy     is rejected
    abandon  ends with status 2
    expire   ends with status 3
    garbage  ends with a status that does not exist
    endless  sends feedback until it is cancelled
    late     is acked, stays unknown until `release` is set, and then runs as endless
    (other)  sends feedback 1, 2, 3 and completes
    """

    core_node, camera_instance, recorder_instance = "robot", "front_cam_inst", "recorder_inst"

    def __init__(self, endpoint):
        super().__init__(endpoint)
        self.brightness_requests, self.goals, self.cancels = [], [], []
        self.running = set()
        self.release = threading.Event()
        self._closing = threading.Event()
        self._lock = threading.Lock()
        self._signalled, self._outcomes, self._polls, self._workers = set(), {}, [], []
        camera, recorder = self.camera_instance, self.recorder_instance
        self._queryables = [
            self._serve(camera, f"service/{CAMERA}", "video_stream_info", self._info),
            self._serve(camera, f"service/{CAMERA}", "set_brightness", self._brightness),
            self._serve(recorder, f"action/{RECORDING}", "record_episode/goal", self._goal),
            self._serve(recorder, f"action/{RECORDING}", "record_episode/cancel", self._cancel),
            self._serve(recorder, f"action/{RECORDING}", "record_episode/result", self._result),
        ]
        self._token = self.session.liveliness().declare_token(
            f"action_liveliness/{self.core_node}/{recorder}/{RECORDING}/record_episode"
        )

    def close(self):
        self._closing.set()
        for worker in self._workers:
            worker.join(TIMEOUT)
        super().close()

    def drop_token(self):
        self._token.undeclare()

    def publish_frame(self, pixels, encoding, width, height, attachment=b"\x01"):
        fields = {"frame": bytes(pixels), "encoding": encoding, "width": width, "height": height}
        self.publish_raw(_encode(SCHEMA.Frame, **fields), attachment)

    def publish_raw(self, payload, attachment=b"\x01"):
        self.session.put(
            f"*/{self.core_node}/*/{self.camera_instance}/topic/{CAMERA}/_/video_stream",
            payload,
            attachment=attachment,
            priority=zenoh.Priority.DATA_LOW,
            congestion_control=zenoh.CongestionControl.DROP,
            express=True,
        )

    def _serve(self, instance, scope, member, handler):
        core = self.core_node

        def on_query(query):
            parts, kind = str(query.key_expr).split("/"), _bytes(query.attachment)[:2]
            addressed = len(parts) > 8 and parts[0] in (core, "*") and parts[2] in (instance, "*")
            if not addressed or parts[8] not in ("*", "_") or kind not in (REQUEST, PROBE):
                return query.drop()
            call = _Call(query, f"{parts[1]}/{core}/{parts[3]}/{instance}/{scope}/_/{member}")
            if kind == PROBE:
                sized = call.payload.startswith(b"PBSZ") and len(call.payload) >= 8
                size = int.from_bytes(call.payload[4:8], "little") if sized else 0
                return call.finish(bytes(size if size <= 64 << 20 else 0))
            try:
                handler(call)
            except (ValueError, capnp.KjException) as error:
                call.finish(str(error).encode(), ERROR)

        key = f"{core}/*/{instance}/*/{scope}/*/{member}"
        return self.session.declare_queryable(key, on_query, complete=True)

    def _spawn(self, function, *args):
        worker = threading.Thread(target=function, args=args, daemon=True)
        worker.start()
        self._workers.append(worker)

    def _info(self, call):
        call.ack()
        call.finish(
            _encode(SCHEMA.StreamInfo, width=640, height=480, framesPerSecond=30, encoding="rgb8")
        )

    def _brightness(self, call):
        # Decoding comes before the ack only because 14 must get none.
        try:
            (value,) = _decode(SCHEMA.BrightnessRequest, call.payload, "value")
        except (ValueError, capnp.KjException):
            call.ack()
            raise
        self.brightness_requests.append(value)
        if value == 14:
            return call.query.drop()
        call.ack()
        if value == 13:
            raise ValueError("unlucky")
        call.finish(_encode(SCHEMA.BrightnessResponse, applied=value))

    def _goal(self, call):
        call.ack()
        try:
            goal_id, body = _split_id(call.payload)
            (name,) = _decode(SCHEMA.Goal, body, "episodeName")
        except (ValueError, capnp.KjException) as error:
            return call.finish(_verdict(False, str(error)))
        self.goals.append(name)
        if name == "busy":
            return call.finish(_verdict(False, "busy"))
        self._spawn(self._run, call, goal_id, name)

    def _run(self, call, goal_id, name):
        while name == "late" and not self.release.wait(0.02):
            if self._closing.is_set():
                return call.query.drop()
        self.running.add(goal_id)
        call.finish(_verdict(True))
        outcome = self._record(goal_id, name)
        if self._closing.is_set():
            return None  # To the consumer, closing must look like a provider that died mid-goal.
        with self._lock:
            self._outcomes[goal_id] = outcome, time.monotonic() + RETENTION
            self.running.discard(goal_id)
            for poll in [poll for poll in self._polls if poll[0] == goal_id]:
                self._polls.remove(poll)
                poll[1].finish(outcome)
        self._put_feedback(goal_id, b"")

    def _record(self, goal_id, name):
        scripted = {"abandon": ABANDONED, "expire": EXPIRED, "garbage": b"\x09"}
        if name in scripted:
            return scripted[name]
        endless, frames = name in ("endless", "late"), 0
        while endless or frames < 3:
            frames += 1
            self._put_feedback(goal_id, _encode(SCHEMA.Feedback, frame=frames))
            if endless and (self._closing.wait(0.02) or goal_id in self._signalled):
                break
        return (CANCELLED if endless else COMPLETED) + _encode(SCHEMA.Result, frames=frames)

    def _put_feedback(self, goal_id, payload):
        core, instance = self.core_node, self.recorder_instance
        self.session.put(
            f"*/{core}/*/{instance}/action/{RECORDING}/_/record_episode"
            f"/feedback/{instance}/{goal_id}",
            payload,
            attachment=b"\x01",
            priority=zenoh.Priority.DATA_HIGH,
            congestion_control=zenoh.CongestionControl.BLOCK,
        )

    cancels_to_garble = 0

    def _cancel(self, call):
        call.ack()
        goal_id, _ = _split_id(call.payload)
        if self.cancels_to_garble:
            self.cancels_to_garble -= 1
            return call.finish(b"?")
        with self._lock:
            if goal_id in self.running:
                self._signalled.add(goal_id)
                code = SIGNALLED
            else:
                code = ALREADY_ENDED if goal_id in self._outcomes else UNKNOWN_GOAL
        # Logged once the code is settled, so a test may wait for this and then set `release`.
        self.cancels.append(goal_id)
        call.finish(_encode(SCHEMA.CancelResponse, code=code))

    def _result(self, call):
        call.ack()
        goal_id, _ = _split_id(call.payload)
        with self._lock:
            if goal_id in self._outcomes:
                outcome, expiry = self._outcomes[goal_id]
                return call.finish(outcome if time.monotonic() < expiry else EXPIRED)
            self._polls.append((goal_id, call))
            if goal_id not in self.running:
                self._spawn(self._drop_if_unknown, goal_id, call)

    def _drop_if_unknown(self, goal_id, call):
        self._closing.wait(RETENTION)
        with self._lock:
            if goal_id not in self.running and (goal_id, call) in self._polls:
                self._polls.remove((goal_id, call))
                call.query.drop()


class PlainConsumer(_Peer):
    """A blocking caller. A late answer raises TimeoutError, and a wrong one AssertionError."""

    own_core_node, own_instance = "desk", "plain_consumer"

    def __init__(self, endpoint, core_node, camera_instance, recorder_instance):
        super().__init__(endpoint)
        self.core_node = core_node
        self.camera_instance, self.recorder_instance = camera_instance, recorder_instance
        self._feedback = {}
        # A ring, because a test that never reads frames must not stall or fill its process.
        self._frames = self.session.declare_subscriber(
            f"{self._inbound(camera_instance)}/topic/{CAMERA}/*/video_stream",
            zenoh.handlers.RingChannel(64),
        )

    def service_selector(self, target, instance, name):
        return f"{self._outbound(instance)}/service/{target}/*/{name}"

    def action_selector(self, op):
        return f"{self._outbound(self.recorder_instance)}/action/{RECORDING}/*/record_episode/{op}"

    def query(self, selector, payload, attachment, timeout=TIMEOUT):
        """Send one query and return (key, attachment, payload) for each reply, in order."""
        replies = []
        for reply in self.session.get(
            selector,
            payload=payload,
            attachment=attachment,
            timeout=timeout,
            target=zenoh.QueryTarget.ALL,
            consolidation=zenoh.ConsolidationMode.NONE,
            accept_replies=zenoh.ReplyKeyExpr.ANY,
        ):
            if (ok := reply.ok) is not None:
                replies.append((str(ok.key_expr), _bytes(ok.attachment), _bytes(ok.payload)))
            else:
                # Zenoh reports its own timeout this way. A provider must never use it.
                reason = _bytes(reply.err.payload)
                assert reason == b"Timeout", f"Zenoh error reply: {reason}"
        return replies

    def next_frame(self, timeout=TIMEOUT):
        key = f"*/{self.core_node}/*/{self.camera_instance}/topic/{CAMERA}/_/video_stream"
        names = "frame", "encoding", "width", "height"
        deadline = time.monotonic() + timeout
        while time.monotonic() < deadline:
            if (sample := self._frames.try_recv()) is None:
                time.sleep(0.005)
            elif not _bytes(sample.attachment).startswith(b"\x00"):
                assert str(sample.key_expr) == key, sample.key_expr
                values = _decode(SCHEMA.Frame, _bytes(sample.payload), *names)
                return dict(zip(names, values, strict=True))
        raise TimeoutError("no frame")

    def info(self):
        selector = self.service_selector(CAMERA, self.camera_instance, "video_stream_info")
        names = "width", "height", "framesPerSecond", "encoding"
        width, height, rate, encoding = _decode(SCHEMA.StreamInfo, self._call(selector), *names)
        return {"width": width, "height": height, "frames_per_second": rate, "encoding": encoding}

    def set_brightness(self, value):
        selector = self.service_selector(CAMERA, self.camera_instance, "set_brightness")
        response = self._call(selector, _encode(SCHEMA.BrightnessRequest, value=value))
        return _decode(SCHEMA.BrightnessResponse, response, "applied")[0]

    def send_goal(self, goal_id, episode_name):
        instance, samples = self.recorder_instance, queue.Queue()
        subscriber = self.session.declare_subscriber(
            f"{self._inbound(instance)}/action/{RECORDING}/*/record_episode"
            f"/feedback/{instance}/{goal_id}",
            samples.put,
        )
        self._feedback[goal_id] = subscriber, samples
        request = _pack_id(goal_id) + _encode(SCHEMA.Goal, episodeName=episode_name)
        response = self._call(self.action_selector("goal"), request)
        # This action declares no goal response, so the reason must be all that follows.
        accepted, reason = response[:1] == b"\x01", response[3:].decode()
        assert response == _verdict(accepted, reason), response
        return accepted, reason

    def feedback(self, goal_id, timeout=TIMEOUT):
        """Yield frame numbers up to the end marker. The timeout applies to each message."""
        _, samples = self._feedback[goal_id]
        while True:
            try:
                sample = samples.get(timeout=timeout)
            except queue.Empty:
                raise TimeoutError(f"no feedback and no end marker for {goal_id}") from None
            assert _bytes(sample.attachment) == b"\x01", _bytes(sample.attachment)
            if not (payload := _bytes(sample.payload)):
                return
            yield _decode(SCHEMA.Feedback, payload, "frame")[0]

    def cancel(self, goal_id):
        response = self._call(self.action_selector("cancel"), _pack_id(goal_id))
        return _decode(SCHEMA.CancelResponse, response, "code")[0]

    def result(self, goal_id):
        response = self._call(self.action_selector("result"), _pack_id(goal_id))
        if response[:1] in (COMPLETED, CANCELLED):
            return response[0], _decode(SCHEMA.Result, response[1:], "frames")[0]
        assert response in (ABANDONED, EXPIRED), response
        return response[0], None

    def has_token(self):
        key = f"action_liveliness/{self.core_node}/{self.recorder_instance}/{RECORDING}"
        replies = self.session.liveliness().get(f"{key}/record_episode", timeout=1)
        return any(reply.ok is not None for reply in replies)

    def _outbound(self, instance):
        return f"{self.core_node}/{self.own_core_node}/{instance}/{self.own_instance}"

    def _inbound(self, instance):
        return f"{self.own_core_node}/{self.core_node}/{self.own_instance}/{instance}"

    def _call(self, selector, payload=b""):
        parts = selector.split("/")
        key = "/".join([self._inbound(parts[2]), *parts[4:8], "_", *parts[9:]])
        deadline = time.monotonic() + TIMEOUT
        while (remaining := deadline - time.monotonic()) > 0:
            if replies := self.query(selector, payload, REQUEST, remaining):
                break
            time.sleep(0.05)  # The provider's queryable may not have reached the router yet.
        else:
            raise TimeoutError(f"no ack from {selector}")
        if replies == [(key, ACK, b"")]:
            raise TimeoutError(f"an ack but no response from {selector}")
        assert replies == [(key, ACK, b""), (key, RESPONSE, replies[-1][2])], replies
        return replies[1][2]
