from google.protobuf.internal import containers as _containers
from google.protobuf.internal import enum_type_wrapper as _enum_type_wrapper
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from collections.abc import Iterable as _Iterable, Mapping as _Mapping
from typing import ClassVar as _ClassVar, Optional as _Optional, Union as _Union

DESCRIPTOR: _descriptor.FileDescriptor

class CancelRequest(_message.Message):
    __slots__ = ("call",)
    CALL_FIELD_NUMBER: _ClassVar[int]
    call: str
    def __init__(self, call: _Optional[str] = ...) -> None: ...

class CancelResponse(_message.Message):
    __slots__ = ()
    def __init__(self) -> None: ...

class DescribeRequest(_message.Message):
    __slots__ = ()
    def __init__(self) -> None: ...

class Description(_message.Message):
    __slots__ = ("name", "version", "doc", "file_types", "dialect", "writes", "calls", "checks_checksums")
    class CallsEntry(_message.Message):
        __slots__ = ("key", "value")
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: str
        def __init__(self, key: _Optional[str] = ..., value: _Optional[str] = ...) -> None: ...
    NAME_FIELD_NUMBER: _ClassVar[int]
    VERSION_FIELD_NUMBER: _ClassVar[int]
    DOC_FIELD_NUMBER: _ClassVar[int]
    FILE_TYPES_FIELD_NUMBER: _ClassVar[int]
    DIALECT_FIELD_NUMBER: _ClassVar[int]
    WRITES_FIELD_NUMBER: _ClassVar[int]
    CALLS_FIELD_NUMBER: _ClassVar[int]
    CHECKS_CHECKSUMS_FIELD_NUMBER: _ClassVar[int]
    name: str
    version: str
    doc: str
    file_types: _containers.RepeatedCompositeFieldContainer[FileType]
    dialect: Dialect
    writes: _containers.RepeatedScalarFieldContainer[str]
    calls: _containers.ScalarMap[str, str]
    checks_checksums: bool
    def __init__(self, name: _Optional[str] = ..., version: _Optional[str] = ..., doc: _Optional[str] = ..., file_types: _Optional[_Iterable[_Union[FileType, _Mapping]]] = ..., dialect: _Optional[_Union[Dialect, _Mapping]] = ..., writes: _Optional[_Iterable[str]] = ..., calls: _Optional[_Mapping[str, str]] = ..., checks_checksums: _Optional[bool] = ...) -> None: ...

class FileType(_message.Message):
    __slots__ = ("extension", "magic", "companions")
    EXTENSION_FIELD_NUMBER: _ClassVar[int]
    MAGIC_FIELD_NUMBER: _ClassVar[int]
    COMPANIONS_FIELD_NUMBER: _ClassVar[int]
    extension: str
    magic: bytes
    companions: _containers.RepeatedScalarFieldContainer[str]
    def __init__(self, extension: _Optional[str] = ..., magic: _Optional[bytes] = ..., companions: _Optional[_Iterable[str]] = ...) -> None: ...

class Dialect(_message.Message):
    __slots__ = ("name", "version", "doc")
    NAME_FIELD_NUMBER: _ClassVar[int]
    VERSION_FIELD_NUMBER: _ClassVar[int]
    DOC_FIELD_NUMBER: _ClassVar[int]
    name: str
    version: int
    doc: str
    def __init__(self, name: _Optional[str] = ..., version: _Optional[int] = ..., doc: _Optional[str] = ...) -> None: ...

class Request(_message.Message):
    __slots__ = ("path", "model", "options", "workspace", "auxiliary", "weights_optional")
    class AuxiliaryEntry(_message.Message):
        __slots__ = ("key", "value")
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: bytes
        def __init__(self, key: _Optional[str] = ..., value: _Optional[bytes] = ...) -> None: ...
    PATH_FIELD_NUMBER: _ClassVar[int]
    MODEL_FIELD_NUMBER: _ClassVar[int]
    OPTIONS_FIELD_NUMBER: _ClassVar[int]
    WORKSPACE_FIELD_NUMBER: _ClassVar[int]
    AUXILIARY_FIELD_NUMBER: _ClassVar[int]
    WEIGHTS_OPTIONAL_FIELD_NUMBER: _ClassVar[int]
    path: str
    model: bytes
    options: bytes
    workspace: str
    auxiliary: _containers.ScalarMap[str, bytes]
    weights_optional: bool
    def __init__(self, path: _Optional[str] = ..., model: _Optional[bytes] = ..., options: _Optional[bytes] = ..., workspace: _Optional[str] = ..., auxiliary: _Optional[_Mapping[str, bytes]] = ..., weights_optional: _Optional[bool] = ...) -> None: ...

class Event(_message.Message):
    __slots__ = ("progress", "result")
    PROGRESS_FIELD_NUMBER: _ClassVar[int]
    RESULT_FIELD_NUMBER: _ClassVar[int]
    progress: Progress
    result: Result
    def __init__(self, progress: _Optional[_Union[Progress, _Mapping]] = ..., result: _Optional[_Union[Result, _Mapping]] = ...) -> None: ...

class Progress(_message.Message):
    __slots__ = ("bytes",)
    BYTES_FIELD_NUMBER: _ClassVar[int]
    bytes: int
    def __init__(self, bytes: _Optional[int] = ...) -> None: ...

class Result(_message.Message):
    __slots__ = ("model", "diagnostics", "read", "searched", "written")
    MODEL_FIELD_NUMBER: _ClassVar[int]
    DIAGNOSTICS_FIELD_NUMBER: _ClassVar[int]
    READ_FIELD_NUMBER: _ClassVar[int]
    SEARCHED_FIELD_NUMBER: _ClassVar[int]
    WRITTEN_FIELD_NUMBER: _ClassVar[int]
    model: bytes
    diagnostics: _containers.RepeatedCompositeFieldContainer[Diagnostic]
    read: _containers.RepeatedCompositeFieldContainer[File]
    searched: _containers.RepeatedCompositeFieldContainer[Search]
    written: _containers.RepeatedScalarFieldContainer[str]
    def __init__(self, model: _Optional[bytes] = ..., diagnostics: _Optional[_Iterable[_Union[Diagnostic, _Mapping]]] = ..., read: _Optional[_Iterable[_Union[File, _Mapping]]] = ..., searched: _Optional[_Iterable[_Union[Search, _Mapping]]] = ..., written: _Optional[_Iterable[str]] = ...) -> None: ...

class File(_message.Message):
    __slots__ = ("path", "size", "modified_unix_nanos")
    PATH_FIELD_NUMBER: _ClassVar[int]
    SIZE_FIELD_NUMBER: _ClassVar[int]
    MODIFIED_UNIX_NANOS_FIELD_NUMBER: _ClassVar[int]
    path: str
    size: int
    modified_unix_nanos: int
    def __init__(self, path: _Optional[str] = ..., size: _Optional[int] = ..., modified_unix_nanos: _Optional[int] = ...) -> None: ...

class Search(_message.Message):
    __slots__ = ("pattern", "folder", "found")
    PATTERN_FIELD_NUMBER: _ClassVar[int]
    FOLDER_FIELD_NUMBER: _ClassVar[int]
    FOUND_FIELD_NUMBER: _ClassVar[int]
    pattern: str
    folder: str
    found: _containers.RepeatedScalarFieldContainer[str]
    def __init__(self, pattern: _Optional[str] = ..., folder: _Optional[str] = ..., found: _Optional[_Iterable[str]] = ...) -> None: ...

class Diagnostic(_message.Message):
    __slots__ = ("severity", "code", "message", "hint", "file", "line", "column", "item")
    class Severity(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
        __slots__ = ()
        ERROR: _ClassVar[Diagnostic.Severity]
        UNRUNNABLE: _ClassVar[Diagnostic.Severity]
        WARNING: _ClassVar[Diagnostic.Severity]
        INFO: _ClassVar[Diagnostic.Severity]
    ERROR: Diagnostic.Severity
    UNRUNNABLE: Diagnostic.Severity
    WARNING: Diagnostic.Severity
    INFO: Diagnostic.Severity
    SEVERITY_FIELD_NUMBER: _ClassVar[int]
    CODE_FIELD_NUMBER: _ClassVar[int]
    MESSAGE_FIELD_NUMBER: _ClassVar[int]
    HINT_FIELD_NUMBER: _ClassVar[int]
    FILE_FIELD_NUMBER: _ClassVar[int]
    LINE_FIELD_NUMBER: _ClassVar[int]
    COLUMN_FIELD_NUMBER: _ClassVar[int]
    ITEM_FIELD_NUMBER: _ClassVar[int]
    severity: Diagnostic.Severity
    code: str
    message: str
    hint: str
    file: str
    line: int
    column: int
    item: str
    def __init__(self, severity: _Optional[_Union[Diagnostic.Severity, str]] = ..., code: _Optional[str] = ..., message: _Optional[str] = ..., hint: _Optional[str] = ..., file: _Optional[str] = ..., line: _Optional[int] = ..., column: _Optional[int] = ..., item: _Optional[str] = ...) -> None: ...
