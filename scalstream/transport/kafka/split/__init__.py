"""The two Kafka topics between `coordinate` and `screen`, and their private formats.

| Topic    | Holds                                     | Written by         | Read by           |
|----------|-------------------------------------------|--------------------|-------------------|
| policies | notices: a manifest, and parts it names   | `PolicyWriter`     | `PolicyFeed`      |
| digests  | reports: what a screener made of a batch  | `Member`           | `DigestSource`    |

Only partition 0 of each is used, since order matters in both. The state file stays the authority
on what has been counted: a report is taken only if it begins exactly where the last one ended.
"""
