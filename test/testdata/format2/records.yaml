{
  "apiVersion": "gateway.internal/v1",
  "kind": "Session",
  "metadata": {
    "name": "f9e2533857fd0e299706-wduwfyrz5khkxro4ao3l4afxye",
    "namespace": "default",
    "labels": {
      "gateway.internal/browser": "ac97581f048946f8a2bb695eedd643fcdd868d13",
      "gateway.internal/sub": "c243aa5393e9ccd3134fc509f487c677c145fad4"
    },
    "annotations": {
      "gateway.internal/checked": "2026-12-31T05:01:06Z"
    }
  },
  "spec": {
    "expires": "2126-12-07T05:01:06Z",
    "sealed": "MTc5ODY5MzI2NnxlR3BwVmRWZmJVbU1PRC1sTmNweUNlb2pFS0xjT2VJbTRyTHMzOThZRWFXaXVlck1jcUNOOWxXakZ1OF94TlZOY3oyUlowUjZYU2ZRZGljaUphcHBvSWxYOWZZQWstSUxjSS1DZkhyal9Ma0VKdENPRGUzd3Q3SzhTaDYzWGJDcG1ZZkNCRlRkSERRTWRBVEFJcEJ3a0FaUXNjdmpFdWVET0RKRWI3OUpvZzYxOTVjV0lUeUFlZ1RfUWc0enluQ1lEZEZBN2loOGU0Zzlla0hkRkdpTjBRZ1N0eUxPN3RwRFhDRlc5ZHVrUzFKWkNSM0E0cXg4NVJvNkw2TW1vTmRNWXBhLWd4WDJkUFBPSXdzQUk3Uy15X1lVcUdud29qYTUwWlZIMnNZOXVreEJDYkFqUmI4clBlYTB2NmpWeEtqZDVZbWhEQmVSY0FVUFdBUDNJOU5xNUF3MktUcFBTcTBlanVObVhhejc4ZjFYTC1XWGFmQmtNUXRWcGg3b01MMjFzWWk0ckg0ajVoNGc5d2gtVElkTC16N1J4UHB5TFRoNFlxNmZSWWFJZE9SMXJvcG5qZi1CakdaV1hiclpZLXlQUEZtaV95UUEwRlpQT1RYYUtzUlN0NzFPdWNjSjhrRE8xR2NfTGcydEtycTZQSFB5ejdQRHg3cl9nSWNIYlJfM2xpanp0bHp5eHVZLVJfcGtqY0tmZk9CYnA1UXN3Z1h5OEFQNmR1ek9xOXZOUWxWdzZreGpGbVVoa3dzYnNURUk4QXNLOW5Wa05FMTI1dFZkVnliMjRETjl5R2R3U3FxakE2ZHBKODhydDZPN0JnMFlXeGRQZHFFckFGemtPNldxajQ3dHN2emZ2TzFXa2tVOVBCa0xhQVZZLTZpMkpadUdGUmJkSzd4MDl4bFp4Z2RLR19lQW90SDZ0RERISFNJZUJVSlNNU2R0RFdRaDl3RU0wM3hpbjNuZ1ZTeHk2UElfX0Vnb3kzT1p4dVQxUXNZUlJKZFJialU0MGZYYkxLT0V2YnR0YkpydWtoMDBMNWNiRkxRM01KOWxyVGpZMmwzdzhaN2ZkaFV4Zi11eTJpc3JUdVQ2bnlwVEVPNmNRT0ZLQUQxMTd2WFlLNVZtSW5HNXdpQkszMFRzSjd0RjFQOFNCTW9UdUxiazBUMnlnOVgybklGVXpOellIR2ZFUEJSUE9sQ1dxT3BQc19EeHp5cVEwbWVWbDlEd1VoWXkwZU5ZVVpJOUZXSlJVWDdERm9QdDJseDg3SUd2V3dvLW94T19hdG9XSDI1Umt2eU5TdExlUGU5Q0loYXFhTFdCYXpKcEdpOTB5R2RtRjEzX2NYMTVlSVlWWDVTdFlULUpjelAtb1ByM2o2N2JpVnRrVDJIVDBqYjFWLXU5VkdkalQ5SnZLUS12MVRWek5HUDlrbGllRnowNHA5UlN4ck84VUdNUVBxOTFMdDZpLWFBZUZpc0EzcHo3dzZXZVU3M1hyOFAxOUwyQjlrTXdadjhEZzV6clVOTjVNLWRad1Q1OGp3TVBNU0lBd3VmMkh1bjA1TTg0dEhLdHlES2NMaE09fIYxbhVeQ_x7LmcS7iLTX7uesLJcuyNr5OdwAu3_pA5q",
    "user": "contractors:admin"
  }
}
---
{
  "apiVersion": "gateway.internal/v1",
  "kind": "Session",
  "metadata": {
    "name": "f9e2533857fd0e299706-wduwfyrz5khkxro4ao3l4afxye.nxrigrmba3",
    "namespace": "default",
    "labels": {
      "gateway.internal/browser": "ac97581f048946f8a2bb695eedd643fcdd868d13",
      "gateway.internal/sub": "c243aa5393e9ccd3134fc509f487c677c145fad4"
    },
    "annotations": {
      "gateway.internal/checked": "2026-12-31T05:01:06Z"
    }
  },
  "spec": {
    "expires": "2126-12-07T05:01:06Z",
    "sealed": "MTc5ODY5MzI2NnxZbWNrTzNOVGdFSW5KYndNd20wamtjV3FNOVN5Y3ZHSE5JSUEzV3A3b3B3RXpvZTdEUk1TTFVnVDBHUDYzYjZfRXA5N2RzYjJBUDV5a3ctRDdEV2NMTGg4Njh3SFZoNHdEOFdoNkxkS1RLQjRVYXg5VFMtT3NPdlZ5aXJodVNhUFlRZzhzV2FPaHpyTV9hMHF4Nk5YTUdMWXRZX1Izam0wRnVNRGNjNk1RZ3o4TXVZQVpiTU4zbHVJZUZqZXNEMXBuYVgwVjhtV1gwdFJacnhaR240TDltT2dRak1PYXpUQXZOZWZmM3lrNFp5U3VBcUJCWVZ4d19VcllzU2laZDV6Z0VxeEE0OVNid2p4SFI1U2JHaU5Bc3Bna2lWOWQwVi1QaUU4b19rSF81elB1RTl5cWtDOEhjMDRnQS00ZjZScXoxelE4b25XMjVmT01Ya01XdndpNzcwUUlINXRqVDlVQ2dMSlB5WEpIcUduMnFNMVhrZDJtMmstM1FTeTNkVGh0VzdUOU5wMldYelU3VkdESUxlQW5vZW1mTUlzMjNhTUR2UDNzc3BNZUw3RnZKOXUzMzkyZXp3NXdNeU9YSFFNU01UQ1duZkUwUHpFMmdJZW5uaEZPN2phcWt4UmUtTUV1cWpMNDYwb0dvUHlTT3Z3NFA2VnhJc2JYQlBxOHowSUNYcz18AA82UGtQEPACnk_1Gq_khqDTpHu7vRxd2bIqxEyTgBs=",
    "user": "contractors:admin"
  }
}
---
{
  "apiVersion": "gateway.internal/v1",
  "kind": "Session",
  "metadata": {
    "name": "person.abc96379d991a169d71af7708d6796dd",
    "namespace": "default",
    "labels": {
      "gateway.internal/person": "true"
    },
    "annotations": {
      "gateway.internal/person": "{\"signedIn\":\"2026-12-31T05:01:04.233220295Z\"}"
    }
  },
  "spec": {
    "expires": "2027-06-29T05:01:04Z",
    "sealed": "",
    "user": "person.abc96379d991a169d71af7708d6796dd"
  }
}
---
{
  "apiVersion": "gateway.internal/v1",
  "kind": "Session",
  "metadata": {
    "name": "person.ea5a346762be7d01a4d756dcfe9c11e3",
    "namespace": "default",
    "labels": {
      "gateway.internal/person": "true"
    },
    "annotations": {
      "gateway.internal/person": "{\"name\":\"contractors:viewer\",\"provider\":\"contractors\",\"sub\":\"contractors:viewer\",\"signedIn\":\"2026-12-31T05:01:06.321484206Z\",\"revoked\":\"2026-12-31T05:01:06.364536769Z\",\"block\":{\"sub\":\"contractors:viewer\",\"since\":\"2026-12-31T05:01:06.364536769Z\",\"reason\":\"a sample\"}}"
    }
  },
  "spec": {
    "expires": "9000-01-01T00:00:00Z",
    "sealed": "",
    "user": "person.ea5a346762be7d01a4d756dcfe9c11e3"
  }
}
---
{
  "apiVersion": "gateway.internal/v1",
  "kind": "Session",
  "metadata": {
    "name": "person.f153903a2fc6630927e0d34fd936457c",
    "namespace": "default",
    "labels": {
      "gateway.internal/person": "true"
    },
    "annotations": {
      "gateway.internal/person": "{\"name\":\"contractors:admin\",\"provider\":\"contractors\",\"sub\":\"contractors:admin\",\"signedIn\":\"2026-12-31T05:01:04.264338937Z\"}"
    }
  },
  "spec": {
    "expires": "2027-06-29T05:01:04Z",
    "sealed": "",
    "user": "person.f153903a2fc6630927e0d34fd936457c"
  }
}
