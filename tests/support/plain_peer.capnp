# The messages of rgb_camera v1 and episode_recording v1, for plain_peer.py.
# Only the order and the types of the fields reach the wire, so the names are free.
@0xccd36805b2486f3a;

struct Frame {
  frame @0 :Data;
  encoding @1 :Text;
  width @2 :UInt32;
  height @3 :UInt32;
}

struct StreamInfo {
  width @0 :UInt32;
  height @1 :UInt32;
  framesPerSecond @2 :UInt8;
  encoding @3 :Text;
}

struct BrightnessRequest { value @0 :Int8; }
struct BrightnessResponse { applied @0 :Int8; }

struct Goal { episodeName @0 :Text; }
struct Feedback { frame @0 :UInt32; }
struct Result { frames @0 :UInt32; }

# Belongs to the protocol, not to a contract.
struct CancelResponse { code @0 :UInt8; }
