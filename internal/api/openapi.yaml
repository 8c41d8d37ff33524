openapi: 3.1.0
info:
  title: sluice
  version: "1"
  description: Read-only SQL and questions, under the policy of the user who calls.
servers: [{url: /}]
security: [{basic: []}, {bearer: []}]

paths:
  /v1/query:
    post:
      operationId: query
      summary: Run one statement, or answer one question
      requestBody:
        required: true
        content: {application/json: {schema: {$ref: "#/components/schemas/Query"}}}
      responses:
        "200":
          description: The whole result, or with execute false the verdicts alone.
          headers:
            Sluice-Trace-Id: {schema: {type: string}}
            Sluice-Truncated: {description: With CSV only., schema: {type: boolean}}
          content:
            application/json: {schema: {$ref: "#/components/schemas/Reply"}}
            text/csv: {schema: {type: string}}
        default:
          description: A refusal or an error, with all that was known by then. See Refused for the statuses.
          content:
            application/json:
              schema:
                required: [error]
                anyOf: [{$ref: "#/components/schemas/Reply"}, {$ref: "#/components/schemas/Refusal"}]
  /v1/feedback:
    post:
      operationId: rate
      summary: Rate an answer
      requestBody:
        required: true
        content: {application/json: {schema: {$ref: "#/components/schemas/Feedback"}}}
      responses:
        "204": {description: Recorded.}
        default: {$ref: "#/components/responses/Refused"}
  /v1/me:
    get:
      operationId: me
      summary: The caller, their role and their limits
      responses:
        "200":
          description: The caller.
          content: {application/json: {schema: {$ref: "#/components/schemas/Me"}}}
        default: {$ref: "#/components/responses/Refused"}
  /v1/databases:
    get:
      operationId: listDatabases
      summary: The databases that the caller may use
      responses:
        "200":
          description: Their names.
          content:
            application/json:
              schema:
                type: object
                required: [databases]
                properties: {databases: {$ref: "#/components/schemas/Strings"}}
        default: {$ref: "#/components/responses/Refused"}
  /v1/databases/{database}/schema:
    get:
      operationId: getSchema
      summary: The tables and columns that the caller sees
      parameters: [{name: database, in: path, required: true, schema: {type: string}}]
      responses:
        "200":
          description: The schema.
          content: {application/json: {schema: {$ref: "#/components/schemas/Schema"}}}
        default: {$ref: "#/components/responses/Refused"}
  /v1/traces:
    get:
      operationId: listTraces
      summary: The caller's own questions that went to a model
      parameters:
        - {name: database, in: query, schema: {type: string}}
        - {name: limit, in: query, schema: {type: integer, minimum: 1, maximum: 500, default: 50}}
      responses:
        "200":
          description: The newest first.
          content:
            application/json:
              schema:
                type: object
                required: [traces]
                properties: {traces: {type: array, items: {$ref: "#/components/schemas/Trace"}}}
        default: {$ref: "#/components/responses/Refused"}
  /v1/traces/{id}:
    get:
      operationId: getTrace
      summary: One of the caller's own traces
      parameters: [{name: id, in: path, required: true, schema: {type: string}}]
      responses:
        "200":
          description: The trace.
          content: {application/json: {schema: {$ref: "#/components/schemas/Trace"}}}
        default: {$ref: "#/components/responses/Refused"}
  /v1/traffic:
    get:
      operationId: getTraffic
      summary: This instance's latest statements and refusals, for operators
      description: Allowed SQL is kept only while somebody calls this at least once a minute.
      parameters:
        - {name: after, in: query, description: The highest seq seen so far., schema: {type: integer, minimum: 0}}
      responses:
        "200":
          description: Up to 200 of each, the oldest first.
          content:
            application/json:
              schema:
                type: object
                required: [recent, refusals]
                properties:
                  recent: {type: array, items: {$ref: "#/components/schemas/Entry"}}
                  refusals: {type: array, items: {$ref: "#/components/schemas/Entry"}}
        default: {$ref: "#/components/responses/Refused"}

components:
  securitySchemes:
    basic: {type: http, scheme: basic, description: A sluice user's name and password.}
    bearer: {type: http, scheme: bearer, description: A sluice user's token.}
  responses:
    Refused:
      description: |
        400 a mistake in the request or its SQL; 401 a bad login; 403 a write or a denial; 404 no such database or
        trace; 408, 413 and 415 a slow, large or non-JSON body; 409 cancelled; 422 over the cost budget or a size
        limit, or a question without an answer; 429 over a rate; 502 the model failed; 503 busy or unavailable;
        504 over the time limit.
      content: {application/json: {schema: {$ref: "#/components/schemas/Refusal"}}}
  schemas:
    Strings: {type: array, items: {type: string}}
    Value: {type: [string, number, boolean, "null"]}
    Query:
      type: object
      additionalProperties: false
      description: Give either question or sql.
      properties:
        database:
          type: string
          description: May be left out for a new question, or where the caller has only one.
        question: {type: string, description: At most 8 KiB.}
        sql: {type: string, description: One statement.}
        params:
          type: array
          description: Values for $1, $2 on PostgreSQL, or ? on MySQL.
          items: {$ref: "#/components/schemas/Value"}
        history: {$ref: "#/components/schemas/History"}
        execute: {type: boolean, default: true, description: "With false, check and estimate but run nothing."}
        max_rows: {type: integer, minimum: 0, description: "Cut the result here, or at the role's limit if lower."}
        summary: {type: boolean, default: true, description: "With false, save the model call for a summary."}
        format: {enum: [json, csv], default: json}
        numbers:
          enum: [json, text]
          default: json
          description: With text, numbers in rows are strings, for readers that would round them.
    History:
      type: array
      description: The conversation so far. Send back a reply's history to follow it up or to clarify it.
      maxItems: 50
      items:
        type: object
        additionalProperties: false
        required: [question]
        properties: {question: {type: string}, sql: {type: string}, clarifying_question: {type: string}}
    Reply:
      type: object
      additionalProperties: false
      required: [assumptions, confidence, checks, timings, usage, trace_id, truncated]
      properties:
        error: {$ref: "#/components/schemas/Error"}
        database: {type: string}
        question: {type: string}
        sql: {type: string, description: As the caller or the model wrote it.}
        source: {enum: [model, cache, verified]}
        assumptions: {$ref: "#/components/schemas/Strings"}
        confidence: {type: [number, "null"], minimum: 0, maximum: 1, description: The model's own; null for SQL.}
        summary: {type: string, description: "One sentence, with model.share: rows, if the rows bear it out."}
        clarifying_question: {type: string}
        databases: {$ref: "#/components/schemas/Strings", description: Those that fit the question about equally.}
        history: {$ref: "#/components/schemas/History"}
        warnings: {$ref: "#/components/schemas/Strings"}
        checks:
          type: array
          items:
            type: object
            required: [name, verdict]
            properties:
              name: {enum: [guard, policy, cost, limits]}
              verdict: {enum: [passed, applied, warned, refused, skipped]}
        estimate:
          type: object
          required: [scan_rows, budget]
          properties:
            scan_rows: {type: number, description: Rows to read; an order of magnitude on a protected table.}
            budget: {type: integer}
        timings:
          type: object
          additionalProperties: false
          required: [total_ms, question_ms, guard_ms, wait_ms, cost_ms, run_ms]
          patternProperties: {_ms$: {type: number, minimum: 0}}
        usage: {$ref: "#/components/schemas/Usage"}
        trace_id: {type: string, description: "The request's id in the logs, the audit log and OpenTelemetry."}
        translation: {$ref: "#/components/schemas/Translation"}
        columns: {$ref: "#/components/schemas/Strings"}
        types: {$ref: "#/components/schemas/Strings", description: "The server's names, empty for an uncommon type."}
        kinds: {type: array, items: {enum: [number, boolean, time, text]}}
        row_count: {type: integer}
        truncated: {type: boolean}
        rows: {type: array, items: {type: array, items: {$ref: "#/components/schemas/Value"}}}
    Refusal:
      type: object
      additionalProperties: false
      required: [error]
      properties: {error: {$ref: "#/components/schemas/Error"}}
    Error:
      type: object
      additionalProperties: false
      required: [sqlstate, message, cause]
      properties:
        sqlstate: {type: string, minLength: 5, maxLength: 5}
        message: {type: string}
        cause: {type: string, examples: [write, denied, over_budget, clarify, syntax, database]}
        rule: {type: string, examples: [limits.rows]}
        position: {type: integer, description: "The byte of the SQL that caused it, from 1."}
    Usage:
      type: object
      additionalProperties: false
      required: [calls, input_tokens, output_tokens, dollars]
      properties:
        calls: {type: integer}
        input_tokens: {type: integer}
        output_tokens: {type: integer}
        dollars: {type: number}
    Translation:
      type: object
      description: How a model came to the answer.
      properties:
        id: {type: string, description: "In a reply, the id for /v1/traces."}
        tables:
          type: array
          description: Those in the prompt, the likeliest first.
          items:
            type: object
            required: [name, score]
            properties:
              name: {type: object, properties: {Schema: {type: string}, Name: {type: string}}}
              score: {type: number}
              columns: {type: [array, "null"], items: {type: string}}
        whole_schema: {type: boolean}
        sections: {$ref: "#/components/schemas/Strings", description: The titles of the knowledge in the prompt.}
        retrieval_ns: {type: integer}
        attempts:
          type: array
          items:
            type: object
            required: [model, usage, model_ns, check_ns]
            properties:
              model: {type: string}
              decision: {enum: [answer, clarify, refuse, explore]}
              sql: {type: string}
              probes: {$ref: "#/components/schemas/Strings"}
              passed: {$ref: "#/components/schemas/Strings"}
              rule: {type: string}
              problem: {type: string}
              scan_rows: {type: number}
              usage: {$ref: "#/components/schemas/Usage"}
              model_ns: {type: integer}
              check_ns: {type: integer}
    Feedback:
      type: object
      additionalProperties: false
      description: Give the question exactly as it was asked, or the history of its reply.
      required: [verdict]
      properties:
        database: {type: string}
        question: {type: string}
        history: {$ref: "#/components/schemas/History"}
        verdict: {enum: [right, wrong]}
        note: {type: string}
        corrected_sql: {type: string}
    Me:
      type: object
      additionalProperties: false
      required: [user, role, operator, limits, has_model, version]
      properties:
        user: {type: string}
        role: {type: string}
        operator: {type: boolean}
        limits:
          type: object
          required: [rows, scan_rows, seconds]
          properties: {rows: {type: integer}, scan_rows: {type: integer}, seconds: {type: number}}
        has_model: {type: boolean}
        version: {type: string}
    Schema:
      type: object
      additionalProperties: false
      required: [database, engine, default_schema, tables, examples]
      properties:
        database: {type: string}
        engine: {enum: [postgres, mysql]}
        default_schema: {type: string}
        examples: {$ref: "#/components/schemas/Strings", description: Questions that have verified SQL.}
        tables:
          type: array
          items:
            type: object
            additionalProperties: false
            required: [schema, name, view, estimated_rows, filtered, columns]
            properties:
              schema: {type: string}
              name: {type: string}
              view: {type: boolean}
              comment: {type: string}
              estimated_rows: {type: number}
              filtered: {type: boolean, description: The caller sees only some rows.}
              columns: {type: array, items: {$ref: "#/components/schemas/Column"}}
    Column:
      type: object
      additionalProperties: false
      required: [name, type, nullable]
      properties:
        name: {type: string}
        type: {type: string}
        nullable: {type: boolean}
        primary_key: {type: boolean}
        references: {type: string, examples: [public.customers.id]}
        mask: {enum: [redact, "null", partial, hash]}
        comment: {type: string}
    Trace:
      type: object
      additionalProperties: false
      required: [id, time, user, role, database, outcome, answer]
      properties:
        id: {type: string}
        time: {type: string, format: date-time}
        user: {type: string}
        role: {type: string}
        database: {type: string}
        outcome: {type: string, examples: [answered, clarify, denied]}
        error: {type: string}
        will_run: {type: boolean}
        answer:
          allOf: [{$ref: "#/components/schemas/Translation"}]
          required: [question, usage]
          properties:
            question: {type: string}
            sql: {type: string}
            assumptions: {$ref: "#/components/schemas/Strings"}
            confidence: {type: number}
            clarifying_question: {type: string}
            history: {$ref: "#/components/schemas/History"}
            usage: {$ref: "#/components/schemas/Usage"}
            elapsed_ns: {type: integer}
    Entry:
      type: object
      description: One statement, or one failed login.
      required: [seq, time, user, database, interface, verdict, rows, duration_ns]
      properties:
        seq: {type: integer}
        time: {type: string, format: date-time}
        session: {type: integer}
        user: {type: string}
        role: {type: string}
        database: {type: string}
        interface: {type: string}
        login: {type: boolean}
        question: {type: string}
        shape: {type: string, description: The statement without its literals.}
        shape_id: {type: string}
        verdict: {enum: [allowed, warned, refused, failed]}
        rule: {type: string}
        reason: {type: string}
        sqlstate: {type: string}
        estimate: {type: number}
        rows: {type: integer}
        duration_ns: {type: integer}
        trace_id: {type: string}
