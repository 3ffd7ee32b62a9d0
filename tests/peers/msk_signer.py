"""Prints the token that AWS's own MSK signer makes at a given time, with the credentials in the environment.

Usage: msk_signer.py REGION 20270105T101500Z
"""

import sys
from datetime import UTC, datetime
from unittest import mock

from aws_msk_iam_sasl_signer import MSKAuthTokenProvider

region, time = sys.argv[1:]
then = datetime.strptime(time, "%Y%m%dT%H%M%SZ").replace(tzinfo=UTC)
with mock.patch("botocore.auth.get_current_datetime", return_value=then):
    print(MSKAuthTokenProvider.generate_auth_token(region)[0])
