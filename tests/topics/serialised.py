"""Synthetic posts, written by Confluent's own serialisers."""

import json
from types import SimpleNamespace

from confluent_kafka.schema_registry import Schema, SchemaReference, SchemaRegistryClient
from confluent_kafka.schema_registry.avro import AvroSerializer
from confluent_kafka.schema_registry.json_schema import JSONSerializer
from confluent_kafka.schema_registry.protobuf import ProtobufSerializer
from confluent_kafka.serialization import SerializationContext
from google.protobuf import (
    any_pb2,
    descriptor_pb2,
    descriptor_pool,
    message_factory,
    text_format,
    timestamp_pb2,
)

from scalstream.config.daemon import Documents, Kafka
from scalstream.transport.kafka.receiving import RecordReceiver
from scalstream.transport.kafka.wire.batches import Run
from scalstream.transport.ports import Columns, Received


def record_of(name, **fields):
    listed = [{"name": k, **(v if "default" in v else {"type": v})} for k, v in fields.items()]
    return {"type": "record", "name": name, "namespace": "forum", "fields": listed}


POST = record_of("Post", id="long", text=["null", "string"])
PLACE = record_of("Place", city="string")
AUTHOR = record_of("Author", handle="string", home="forum.Place")

_AUTHOR_FILE = """
name: "forum/author.proto" package: "forum" syntax: "proto3"
message_type { name: "Author" field { name: "user_name" number: 1 type: TYPE_STRING } }
"""
_POST_FILE = """
name: "forum/post.proto" package: "forum" syntax: "proto3"
dependency: ["forum/author.proto", "google/protobuf/timestamp.proto", "google/protobuf/any.proto"]
enum_type { name: "Channel" value { name: "WEB" number: 0 } value { name: "APP" number: 1 } }
message_type { name: "Ping" field { name: "text" number: 1 type: TYPE_STRING } }
message_type { name: "Thread" nested_type { name: "Unused" } nested_type {
  name: "Post"
  field { name: "id" number: 1 type: TYPE_INT64 }
  field { name: "text" number: 2 type: TYPE_STRING }
  field { name: "author" number: 3 type: TYPE_MESSAGE type_name: ".forum.Author" }
  field { name: "sent_at" number: 4 type: TYPE_MESSAGE type_name: ".google.protobuf.Timestamp" }
  field { name: "channel" number: 5 type: TYPE_ENUM type_name: ".forum.Channel" }
  field { name: "tags" number: 6 type: TYPE_STRING label: LABEL_REPEATED }
  field { name: "extra" number: 7 type: TYPE_MESSAGE type_name: ".google.protobuf.Any" }
  field { name: "scores" number: 8 type: TYPE_MESSAGE label: LABEL_REPEATED
          type_name: ".forum.Thread.Post.ScoresEntry" }
  nested_type { name: "ScoresEntry" options { map_entry: true }
    field { name: "key" number: 1 type: TYPE_STRING }
    field { name: "value" number: 2 type: TYPE_DOUBLE } }
} }
"""
_AUTHOR_SOURCE = 'syntax = "proto3"; package forum; message Author { string user_name = 1; }'
_POST_SOURCE = """
syntax = "proto3";
package forum;
// import "gone.proto";
import "forum/author.proto";
import "google/protobuf/timestamp.proto";
message Ping { string text = 1; }
message Thread {
  message Unused {}
  message Post {
    int64 id = 1; string text = 2; Author author = 3; google.protobuf.Timestamp sent_at = 4;
  }
}
"""
_POOL = descriptor_pool.DescriptorPool()
for _module in (any_pb2, timestamp_pb2):
    _POOL.AddSerializedFile(_module.DESCRIPTOR.serialized_pb)
for _text in (_AUTHOR_FILE, _POST_FILE):
    _POOL.Add(text_format.Parse(_text, descriptor_pb2.FileDescriptorProto()))


class Writer:
    """Each method registers its schema, and returns a record as kafka-python would read it."""

    def __init__(self, url, topic="posts", **client):
        self.client, self.topic = SchemaRegistryClient.new_client({"url": url, **client}), topic

    def refer_to(self, schema, kind, name, references=()):
        registered = Schema(json.dumps(schema), kind, list(references))
        self.client.register_schema(name, registered)
        return SchemaReference(name, name, 1)

    def avro(self, value, schema=POST, references=(), field="value", **settings):
        schema = Schema(json.dumps(schema), "AVRO", list(references))
        return self._written(
            AvroSerializer(self.client, schema, conf=_dotted(settings)), value, field
        )

    def json(self, value, schema, references=(), **settings):
        schema = Schema(json.dumps(schema), "JSON", list(references))
        return self._written(JSONSerializer(schema, self.client, conf=_dotted(settings)), value)

    def protobuf(self, name, settings=None, **fields):
        kind = message_factory.GetMessageClass(_POOL.FindMessageTypeByName(name))
        serializer = ProtobufSerializer(kind, self.client, _dotted(settings or {}))
        return self._written(serializer, kind(**fields))

    def with_sources(self, **fields):
        """A post under a schema that was registered as source text, as Java's serialiser does."""
        self.client.register_schema("author", Schema(_AUTHOR_SOURCE, "PROTOBUF"))
        imported = SchemaReference("forum/author.proto", "author", 1)
        schema = Schema(_POST_SOURCE, "PROTOBUF", [imported])
        number = self.client.register_schema(f"{self.topic}-value", schema)
        payload = Writer("mock://").protobuf("forum.Thread.Post", **fields).value[5:]
        return as_read(b"\0" + number.to_bytes(4) + payload, self.topic)

    def _written(self, serializer, value, field="value"):
        context = SerializationContext(self.topic, field, [])
        return as_read(serializer(value, context), self.topic, headers=context.headers)


def _dotted(settings):
    return {name.replace("_", "."): value for name, value in settings.items()}


def as_read(value, topic="posts", key=None, headers=()):
    return SimpleNamespace(value=value, key=key, headers=dict(headers), topic=topic)


def received(receiver, records):
    runs = [
        Run(
            (each.topic, 0),
            1,
            Columns.of(
                [Received(each.value, len(each.value or b""), 0, 0, 0, each.key, each.topic)]
            ),
            headers={0: each.headers},
        )
        for each in records
    ]
    return receiver.receive(runs, 0)[0]


def receiver_at(url, layout=None, **settings):
    kafka = Kafka(topics={"documents": "posts"}, registry={"url": url, **settings})
    return RecordReceiver(kafka, Documents(**layout or {}))


def values(receiver, *records):
    return [json.loads(record.value) for record in received(receiver, records)]
