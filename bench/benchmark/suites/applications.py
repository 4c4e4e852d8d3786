"""Statements as web applications and their ORMs send them, whether they can gain or not."""

from collections.abc import Iterator

from ..application_data import embedding, uuid_of, word
from ..case import Case, Query, Write
from ..statements import (
    cold,
    copy_into_events,
    listed,
    new_events,
    some_ids,
    some_uuids,
    statement,
    values,
)

POST = "p.id, p.author_id, p.created_at, p.score, p.title"
WITH_AUTHOR = f"SELECT {POST}, u.name FROM posts p JOIN users u ON u.id = p.author_id"
FOLLOWED = "SELECT followee_id FROM follows WHERE follower_id = 1234"
NEWEST = "ORDER BY p.created_at DESC"

FEEDS = {
    "front page": f"{WITH_AUTHOR} {NEWEST} LIMIT 50",
    "top posts": f"{WITH_AUTHOR} ORDER BY p.score DESC LIMIT 100",
    "a community": f"{WITH_AUTHOR} WHERE p.community_id = 77 {NEWEST} LIMIT 25",
    "followed authors": f"{WITH_AUTHOR} WHERE p.author_id IN ({FOLLOWED}) {NEWEST} LIMIT 50",
    "latest of each author": f"""
        SELECT p.* FROM follows f, LATERAL (
            SELECT {POST} FROM posts p WHERE p.author_id = f.followee_id {NEWEST} LIMIT 3) p
        WHERE f.follower_id = 1234""",
    "a user's activity": "SELECT * FROM events WHERE user_id = 4242 ORDER BY created_at DESC",
}

PAGINATION = {
    "OFFSET 500": "SELECT * FROM listings ORDER BY price, id LIMIT 25 OFFSET 500",
    "keyset": """
        SELECT * FROM purchases WHERE shop_id = 42 AND created_at < '2025-07-01'
        ORDER BY created_at DESC LIMIT 50""",
    "batch by primary key": "SELECT * FROM users WHERE id > 150000 ORDER BY id LIMIT 1000",
    "batch by uuid": f"""
        SELECT * FROM purchases WHERE id > '{uuid_of("purchases", 1)}' ORDER BY id LIMIT 500""",
    "with a total": """
        SELECT *, count(*) OVER () FROM listings WHERE shop_id = 42 ORDER BY title, id LIMIT 25""",
}

COUNTS = {
    "posts of a community": "SELECT count(*) FROM posts WHERE community_id = 78",
    "a whole table": "SELECT count(*) FROM users",
    "revenue by month": """
        SELECT date_trunc('month', created_at), count(*), sum(total) FROM purchases
        WHERE shop_id = 43 GROUP BY 1 ORDER BY 1""",
    "comments of each post": f"""
        SELECT {POST}, (SELECT count(*) FROM comments c WHERE c.post_id = p.id) FROM posts p
        ORDER BY p.score DESC LIMIT 50""",
    "is an address taken": "SELECT 1 FROM users WHERE email = 'c4ca4238a0b9@example.com' LIMIT 1",
}

IDS = {
    "one row": f"SELECT * FROM users WHERE public_id = '{uuid_of('users', 4242)}'",
    "100 integers": f"SELECT * FROM users WHERE id IN ({listed(some_ids('users', 100))})",
    "300 uuids": f"""
        SELECT * FROM purchases
        WHERE id = ANY (ARRAY[{listed(some_uuids("purchases", 300))}]::uuid[])""",
    "children of 100 parents": f"""
        SELECT * FROM comments WHERE post_id IN ({listed(some_ids("posts", 100))})""",
    "either of two columns": f"""
        SELECT {POST} FROM posts p WHERE p.community_id = 79 OR p.author_id = 4242""",
}

JOINS = {
    "one purchase": f"""
        SELECT p.*, i.quantity, l.title FROM purchases p
        LEFT JOIN purchase_items i ON i.purchase_id = p.id
        LEFT JOIN listings l ON l.id = i.listing_id WHERE p.id = '{uuid_of("purchases", 4242)}'""",
    "a shop's month": """
        SELECT p.id, u.email, l.title, i.quantity FROM purchases p
        JOIN users u ON u.id = p.user_id JOIN purchase_items i ON i.purchase_id = p.id
        JOIN listings l ON l.id = i.listing_id
        WHERE p.shop_id = 44 AND p.created_at >= '2025-06-01' AND p.created_at < '2025-07-01'
        ORDER BY p.created_at, i.id""",
    "children as JSON": f"""
        SELECT {POST}, c.list FROM posts p LEFT JOIN LATERAL (
            SELECT json_agg(c ORDER BY c.id) AS list FROM comments c WHERE c.post_id = p.id
        ) c ON true {NEWEST} LIMIT 50""",
    "never sold": """
        SELECT l.id, l.title FROM listings l WHERE l.shop_id = 45
        AND NOT EXISTS (SELECT FROM purchase_items i WHERE i.listing_id = l.id) ORDER BY l.id""",
    "a category's posts": """
        SELECT c.name, count(*), max(p.score) FROM communities c
        JOIN posts p ON p.community_id = c.id WHERE c.category = 7 GROUP BY c.id ORDER BY c.id""",
}

TAGS = {
    "one tag": f"SELECT {POST} FROM posts p WHERE p.tags @> '{{{word(300)}}}' ORDER BY p.title",
    "two tags": f"""
        SELECT {POST} FROM posts p WHERE p.tags @> '{{{word(10)}, {word(20)}}}' {NEWEST}""",
    "jsonb facets": """
        SELECT attributes->>'size', count(*) FROM listings WHERE attributes @> '{"brand": 17}'
        GROUP BY 1 ORDER BY 1""",
}

TEXT_SEARCH = {
    "ranked": f"""
        SELECT {POST} FROM posts p WHERE p.search @@ websearch_to_tsquery('simple', '{word(400)}')
        ORDER BY ts_rank(p.search, websearch_to_tsquery('simple', '{word(400)}')) DESC, p.id
        LIMIT 20""",
    "substring": "SELECT * FROM companies WHERE name ILIKE '%baker%' ORDER BY name LIMIT 20",
    "no index": f"SELECT id, name FROM users WHERE name ILIKE '%{word(9000)}%' ORDER BY id",
}

DOCUMENTS = {
    "one": "SELECT * FROM documents WHERE id = 4242",
    "a page of 50": "SELECT * FROM documents ORDER BY updated_at DESC LIMIT 50",
    "a folder's titles": "SELECT id, summary FROM documents WHERE folder_id = 7 ORDER BY id",
    "filter on a field": """
        SELECT id, updated_at FROM documents WHERE folder_id = 8 AND body->>'state' = '3'
        ORDER BY id""",
}

MAPS = {
    "a tile": "SELECT * FROM venues WHERE location <@ box '(40, 40), (43, 43)'",
    "nearest 20": """
        SELECT * FROM venues WHERE category = 3 ORDER BY location <-> point '(60, 30)' LIMIT 20""",
    "nearest to each of 100": """
        SELECT u.id, v.id FROM users u, LATERAL (
            SELECT id FROM venues ORDER BY location <-> u.home LIMIT 1) v
        WHERE u.id BETWEEN 1001 AND 1100""",
}

EMBEDDINGS = {
    "nearest 10": f"SELECT id FROM passages ORDER BY embedding <=> '{embedding(7)}' LIMIT 10",
    "with their documents": f"""
        SELECT p.id, d.body FROM passages p JOIN documents d ON d.id = p.document_id
        ORDER BY p.embedding <=> '{embedding(8)}' LIMIT 20""",
}

READS = {
    "feed": FEEDS,
    "page": PAGINATION,
    "count": COUNTS,
    "ids": IDS,
    "join": JOINS,
    "tags": TAGS,
    "search": TEXT_SEARCH,
    "documents": DOCUMENTS,
    "map": MAPS,
    "embeddings": EMBEDDINGS,
}


def _writes() -> dict[str, Query]:
    def writing(sql: str, *tables: str) -> Query:
        return statement(sql, write=Write(tables))

    stock = values((listing, listing % 100) for listing in some_ids("listings", 200))
    return {
        "one comment": writing(
            """INSERT INTO comments (post_id, author_id, created_at, body)
            VALUES (4242, 1234, '2026-01-01', 'Thanks!') RETURNING id""",
            "comments",
        ),
        "one counter": writing("UPDATE users SET karma = karma + 1 WHERE id = 4242", "users"),
        "200 events": writing(f"INSERT INTO events {values(new_events(200))}", "events"),
        "COPY of 200 events": copy_into_events(200),
        "upsert of 200": writing(
            f"""INSERT INTO listings (id, stock) {stock}
            ON CONFLICT (id) DO UPDATE SET stock = excluded.stock""",
            "listings",
        ),
        "claim 50 jobs": writing(
            """UPDATE purchases SET status = 'packing' WHERE id IN (
                SELECT id FROM purchases WHERE status = 'pending' ORDER BY created_at LIMIT 50
                FOR UPDATE SKIP LOCKED) RETURNING id""",
            "purchases",
        ),
        "cascading delete": writing(
            "DELETE FROM purchases WHERE shop_id = 46 AND created_at < '2025-02-01'",
            "purchases",
            "purchase_items",
        ),
    }


def cases() -> Iterator[Case]:
    for group, statements in READS.items():
        for label, sql in statements.items():
            yield cold(f"{group}: {label}", statement(sql))
    for label, query in _writes().items():
        yield cold(f"write: {label}", query)
