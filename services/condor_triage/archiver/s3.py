"""The archive in S3-compatible storage, where an object appears whole or not at all."""

import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import boto3
from botocore.config import Config
from botocore.exceptions import BotoCoreError, ClientError

from condor_triage.archiver.store import DRAFTS, StoredFile, StoreError
from condor_triage.config.archiver import ArchiveSettings


class S3Store:
    def __init__(self, settings: ArchiveSettings) -> None:
        self._settings = settings
        self.location = settings.url.rstrip("/")
        self._bucket, _, prefix = self.location.removeprefix("s3://").partition("/")
        self._prefix = f"{prefix}/" if prefix else ""
        config = Config(
            connect_timeout=5,
            read_timeout=20,
            retries={"mode": "standard", "total_max_attempts": 3},
            # Many servers other than Amazon's reject its newer checksums. Each file has zstd's own.
            request_checksum_calculation="when_required",
            response_checksum_validation="when_required",
        )
        with self._errors():
            self._client = boto3.Session().client(
                "s3",
                endpoint_url=settings.s3_endpoint or None,
                region_name=settings.s3_region or None,
                aws_access_key_id=settings.s3_access_key or None,
                aws_secret_access_key=settings.s3_secret_key.get_secret_value() or None,
                config=config,
            )

    def __reduce__(self) -> tuple[type["S3Store"], tuple[ArchiveSettings]]:
        """Another process makes connections of its own."""
        return S3Store, (self._settings,)

    def folders(self, folder: str) -> list[str]:
        return sorted(item["Prefix"].split("/")[-2] for item in self._list(folder, "CommonPrefixes"))

    def files(self, folder: str) -> list[StoredFile]:
        return [
            StoredFile(item["Key"].rpartition("/")[2], item["Size"], item["LastModified"].timestamp())
            for item in self._list(folder, "Contents")
        ]

    def read(self, key: str) -> bytes | None:
        with self._errors():
            try:
                return self._client.get_object(Bucket=self._bucket, Key=self._prefix + key)["Body"].read()
            except self._client.exceptions.NoSuchKey:
                return None

    def write(self, key: str, data: bytes) -> None:
        with self._errors():
            self._client.put_object(Bucket=self._bucket, Key=self._prefix + key, Body=data)

    def delete(self, key: str) -> None:
        with self._errors():
            self._client.delete_object(Bucket=self._bucket, Key=self._prefix + key)

    def tidy(self) -> None:
        """An interrupted upload leaves nothing."""

    def test_writing(self) -> None:
        key = f"{DRAFTS}/{uuid.uuid4()}"
        self.write(key, b"")
        self.delete(key)

    def _list(self, folder: str, kind: str) -> list[Any]:
        with self._errors():
            paginator = self._client.get_paginator("list_objects_v2")
            pages: Any = paginator.paginate(
                Bucket=self._bucket, Prefix=f"{self._prefix}{folder}/".replace("//", "/").lstrip("/"), Delimiter="/"
            )
            return [item for page in pages for item in page.get(kind, ())]

    @contextmanager
    def _errors(self) -> Iterator[None]:
        try:
            yield
        except (BotoCoreError, ClientError, ValueError) as error:
            raise StoreError(f"{self.location}: {error}") from None
