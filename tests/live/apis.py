"""The model APIs' streamed answers: OpenAI Responses and Chat Completions, Anthropic, Gemini.

Each takes the billed row, the step and its tool call, and yields (event name, data) pairs.
"""

import json
import time
import uuid


def new_id(prefix):
    return f"{prefix}_{uuid.uuid4().hex[:24]}"


def openai_responses(row, step, call):
    if call:
        item = {
            "type": "function_call",
            "id": new_id("fc"),
            "call_id": new_id("call"),
            "name": call[0],
            "arguments": json.dumps(call[1]),
            "status": "completed",
        }
        if "namespace" in step:
            item["namespace"] = step["namespace"]
    else:
        item = {
            "type": "message",
            "id": new_id("msg"),
            "role": "assistant",
            "status": "completed",
            "content": [{"type": "output_text", "text": step["say"], "annotations": []}],
        }
    usage = {
        "input_tokens": row["input_tokens"],
        "input_tokens_details": {
            "cached_tokens": row["cache_read_input_tokens"],
            "cache_write_tokens": row["cache_write_input_tokens"],
        },
        "output_tokens": row["output_tokens"],
        "output_tokens_details": {"reasoning_tokens": row["reasoning_output_tokens"]},
        "total_tokens": row["input_tokens"] + row["output_tokens"],
    }
    response = {
        "id": new_id("resp"),
        "object": "response",
        "created_at": int(time.time()),
        "model": row["model"],
        "output": [],
    }
    events = [
        {"type": "response.created", "response": response},
        {"type": "response.output_item.added", "output_index": 0, "item": item},
        {
            "type": "response.output_text.delta",
            "item_id": item["id"],
            "output_index": 0,
            "content_index": 0,
            "delta": step["say"],
        }
        if not call
        else {"type": "response.in_progress", "response": response},
        {"type": "response.output_item.done", "output_index": 0, "item": item},
        {
            "type": "response.completed",
            "response": {
                **response,
                "status": "completed",
                "output": [item],
                "usage": usage,
                "service_tier": row["service_tier"] or "default",
            },
        },
    ]
    for number, event in enumerate(events):
        yield event["type"], {**event, "sequence_number": number}


def openai_chat(row, step, call):
    head = {
        "id": new_id("chatcmpl"),
        "object": "chat.completion.chunk",
        "created": int(time.time()),
        "model": row["model"],
    }
    delta = {"role": "assistant", "content": None if call else step["say"]}
    if call:
        delta["tool_calls"] = [
            {
                "index": 0,
                "id": new_id("call"),
                "type": "function",
                "function": {"name": call[0], "arguments": json.dumps(call[1])},
            }
        ]
    yield None, {**head, "choices": [{"index": 0, "delta": delta, "finish_reason": None}]}
    yield (
        None,
        {
            **head,
            "choices": [
                {"index": 0, "delta": {}, "finish_reason": "tool_calls" if call else "stop"}
            ],
        },
    )
    yield (
        None,
        {
            **head,
            "choices": [],
            "usage": {
                "prompt_tokens": row["input_tokens"],
                "prompt_tokens_details": {"cached_tokens": row["cache_read_input_tokens"]},
                "completion_tokens": row["output_tokens"],
                "completion_tokens_details": {"reasoning_tokens": row["reasoning_output_tokens"]},
                "total_tokens": row["input_tokens"] + row["output_tokens"],
            },
        },
    )
    yield None, "[DONE]"


def anthropic_messages(row, step, call):
    read, write = row["cache_read_input_tokens"], row["cache_write_input_tokens"]
    hour = row["cache_write_1h_input_tokens"]
    counts = {
        "input_tokens": row["input_tokens"] - read - write,
        "cache_read_input_tokens": read,
        "cache_creation_input_tokens": write,
    }
    opening = {
        **counts,
        "output_tokens": 1,
        "service_tier": "standard",
        "cache_creation": {
            "ephemeral_5m_input_tokens": write - hour,
            "ephemeral_1h_input_tokens": hour,
        },
    }
    if row["service_tier"]:
        opening["speed"] = row["service_tier"]
    blocks = [({"type": "text", "text": ""}, {"type": "text_delta", "text": step["say"]})]
    if call:
        blocks.append(
            (
                {"type": "tool_use", "id": new_id("toolu"), "name": call[0], "input": {}},
                {"type": "input_json_delta", "partial_json": json.dumps(call[1])},
            )
        )
    events = [
        {
            "type": "message_start",
            "message": {
                "id": new_id("msg"),
                "type": "message",
                "role": "assistant",
                "model": row["model"],
                "content": [],
                "stop_reason": None,
                "stop_sequence": None,
                "usage": opening,
            },
        }
    ]
    for index, (block, delta) in enumerate(blocks):
        events += [
            {"type": "content_block_start", "index": index, "content_block": block},
            {"type": "content_block_delta", "index": index, "delta": delta},
            {"type": "content_block_stop", "index": index},
        ]
    closing = {
        **counts,
        "output_tokens": row["output_tokens"],
        "output_tokens_details": {"thinking_tokens": row["reasoning_output_tokens"]},
    }
    events += [
        {
            "type": "message_delta",
            "usage": closing,
            "delta": {"stop_reason": "tool_use" if call else "end_turn", "stop_sequence": None},
        },
        {"type": "message_stop"},
    ]
    for event in events:
        yield event["type"], event


def gemini_content(row, step, call):
    part = {"functionCall": {"name": call[0], "args": call[1]}} if call else {"text": step["say"]}
    yield (
        None,
        {
            "candidates": [
                {"index": 0, "finishReason": "STOP", "content": {"role": "model", "parts": [part]}}
            ],
            "modelVersion": row["model"],
            "responseId": new_id("r"),
            "usageMetadata": {
                "promptTokenCount": row["input_tokens"],
                "cachedContentTokenCount": row["cache_read_input_tokens"],
                "candidatesTokenCount": row["output_tokens"] - row["reasoning_output_tokens"],
                "thoughtsTokenCount": row["reasoning_output_tokens"],
                "totalTokenCount": row["input_tokens"] + row["output_tokens"],
            },
        },
    )


APIS = {
    r"/responses$": openai_responses,
    r"/chat/completions$": openai_chat,
    r"/v1/messages$": anthropic_messages,
    r":(streamG|g)enerateContent$": gemini_content,
}
