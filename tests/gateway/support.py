def message(control_id="1", patient="SECRET7", accept="", application="", charset="", facility="GENHOSP", note=""):
    header = f"MSH|^~\\&|LIS|{facility}|CDRISK|WARD|202603010800+0000||ORU^R01^ORU_R01|{control_id}|P|2.5.1"
    segments = [
        f"{header}|||{accept}|{application}||{charset}",
        f"PID|1||{patient}^^^GENHOSP^MR||Madeup^Patient",
        "OBR|1||F1|CBC|||202603010800+0000",
        "OBX|1|NM|6690-2^WBC^LN||18.2|10*9/L|||||F",
        f"NTE|1||{note}",
    ]
    return "\r".join([*segments, ""]).encode("latin-1" if charset == "8859/1" else "utf-8")


def stored(pipeline):
    return [record.value for record in pipeline.labs()]
