BEGIN TRANSACTION;
CREATE TABLE alembic_version (
	version_num VARCHAR(32) NOT NULL,
	CONSTRAINT alembic_version_pkc PRIMARY KEY (version_num)
);
INSERT INTO "alembic_version" VALUES('5');
CREATE TABLE approvals (
	id TEXT NOT NULL,
	conversation TEXT NOT NULL,
	PRIMARY KEY (id),
	FOREIGN KEY(conversation) REFERENCES conversations (id) ON DELETE CASCADE
);
INSERT INTO "approvals" VALUES('0a1b2c3d4e5f','11ca653917cd3baf');
CREATE TABLE audit (
	id INTEGER NOT NULL,
	at FLOAT NOT NULL,
	user TEXT NOT NULL,
	action TEXT NOT NULL,
	tool TEXT,
	outcome TEXT NOT NULL,
	conversation TEXT,
	detail TEXT NOT NULL, digest TEXT,
	PRIMARY KEY (id)
);
INSERT INTO "audit" VALUES(1,1798268403.0,'ann','call','mcp_files__write_file','ok','11ca653917cd3baf','{"arguments": {"path": "/workspace/a.md", "content": "\u597d"}}','747aa7e6d4dec8fd1ab323ce958d14f99a32ff1f2c9507f7e2f5eff9a1d5df01');
INSERT INTO "audit" VALUES(2,1798620000.0,'(ferry)','audit.link',NULL,'ok',NULL,'{"first": 1, "last": 1}','607ea3ffeb3cb0593244d16a3277dc3feef3d5aaaa88aac74876925b192b48da');
CREATE TABLE audit_head (
	entry INTEGER NOT NULL,
	digest TEXT NOT NULL
);
INSERT INTO "audit_head" VALUES(2,'607ea3ffeb3cb0593244d16a3277dc3feef3d5aaaa88aac74876925b192b48da');
CREATE TABLE clock (
	believed FLOAT NOT NULL,
	doubted FLOAT NOT NULL
);
INSERT INTO "clock" VALUES(1.79826840347781467441e+09,0.0);
CREATE TABLE conversations (
	id TEXT NOT NULL,
	user TEXT NOT NULL,
	title TEXT NOT NULL,
	status TEXT NOT NULL,
	created FLOAT NOT NULL,
	updated FLOAT NOT NULL,
	PRIMARY KEY (id)
);
INSERT INTO "conversations" VALUES('11ca653917cd3baf','ann','五月报表','running',1.79826840345502734185e+09,1.79860584106198906893e+09);
CREATE TABLE drafts (
	conversation TEXT NOT NULL,
	"after" INTEGER NOT NULL,
	text TEXT NOT NULL,
	PRIMARY KEY (conversation),
	FOREIGN KEY(conversation) REFERENCES conversations (id) ON DELETE CASCADE
);
INSERT INTO "drafts" VALUES('11ca653917cd3baf',16,'正在');
CREATE TABLE events (
	conversation TEXT NOT NULL,
	seq INTEGER NOT NULL,
	type TEXT NOT NULL,
	data TEXT NOT NULL,
	PRIMARY KEY (conversation, seq),
	FOREIGN KEY(conversation) REFERENCES conversations (id) ON DELETE CASCADE
);
INSERT INTO "events" VALUES('11ca653917cd3baf',1,'user','{"seq":1,"at":1798268403.4600432,"type":"user","text":"写一份报表","files":[{"name":"a.csv","size":3}],"date":"Monday 2026-05-04","instructions":"","without_skills":[]}');
INSERT INTO "events" VALUES('11ca653917cd3baf',2,'skill','{"seq":2,"at":1798268403.4635737,"type":"skill","name":"report","body":"Write.","reason":"named by the user","outside":false}');
INSERT INTO "events" VALUES('11ca653917cd3baf',3,'offer','{"seq":3,"at":1798268403.4643927,"type":"offer","tools":["mcp_files__write_file"],"skills":{"x":"y"},"reason":""}');
INSERT INTO "events" VALUES('11ca653917cd3baf',4,'compaction','{"seq":4,"at":1798268403.4651065,"type":"compaction","skills_before":1,"results_before":0,"turns_before":0,"summary":""}');
INSERT INTO "events" VALUES('11ca653917cd3baf',5,'assistant','{"seq":5,"at":1798268403.46576,"type":"assistant","text":"","reasoning":"","calls":[{"id":"0a1b2c3d4","tool":"mcp_files__write_file","arguments":{"path":"/workspace/a.md","content":"好"}}],"model":"m","direct":false,"outside":false,"prompt_tokens":0,"cached_tokens":0,"completion_tokens":0,"seconds":0.0}');
INSERT INTO "events" VALUES('11ca653917cd3baf',6,'approval','{"seq":6,"at":1798268403.4663546,"type":"approval","id":"0a1b2c3d4e5f","call":{"id":"0a1b2c3d4","tool":"mcp_files__write_file","arguments":{"path":"/workspace/a.md","content":"好"}},"reason":"asks","expires":1.0}');
INSERT INTO "events" VALUES('11ca653917cd3baf',7,'end','{"seq":7,"at":1798268403.4677136,"type":"end","status":"waiting","error":"","stopped":false}');
INSERT INTO "events" VALUES('11ca653917cd3baf',8,'decision','{"seq":8,"at":1798268403.4683058,"type":"decision","approval":"0a1b2c3d4e5f","verdict":"approved","by":"ann","reason":""}');
INSERT INTO "events" VALUES('11ca653917cd3baf',9,'intent','{"seq":9,"at":1798268403.469224,"type":"intent","call":"0a1b2c3d4"}');
INSERT INTO "events" VALUES('11ca653917cd3baf',10,'result','{"seq":10,"at":1798268403.4749012,"type":"result","call":"0a1b2c3d4","status":"ok","text":"wrote","outside":true,"direct":false,"files":["a.md"],"seconds":0.0}');
INSERT INTO "events" VALUES('11ca653917cd3baf',11,'notice','{"seq":11,"at":1798268403.4757774,"type":"notice","text":"note"}');
INSERT INTO "events" VALUES('11ca653917cd3baf',12,'assistant','{"seq":12,"at":1798268403.4763837,"type":"assistant","text":"好了","reasoning":"","calls":[],"model":"m","direct":false,"outside":false,"prompt_tokens":0,"cached_tokens":0,"completion_tokens":0,"seconds":0.0}');
INSERT INTO "events" VALUES('11ca653917cd3baf',13,'end','{"seq":13,"at":1798268403.4769306,"type":"end","status":"done","error":"","stopped":false}');
INSERT INTO "events" VALUES('11ca653917cd3baf',14,'user','{"seq":14,"at":1798605841.0588107,"type":"user","text":"再答一次","files":[],"date":"","instructions":"","without_skills":[],"model":"","memory":"","schedule":"","standing":[],"outside":false,"language":"zh","key":"k1","replaces":0}');
INSERT INTO "events" VALUES('11ca653917cd3baf',15,'end','{"seq": 15, "at": 1798605841.0613348, "type": "end", "status": "failed", "error": "Stopped by ann.", "stopped": true, "by": "ann", "wordings": {"error": {"code": "Stopped by {by}.", "values": {"by": "ann"}, "admins_only": false}}}');
INSERT INTO "events" VALUES('11ca653917cd3baf',16,'user','{"seq":16,"at":1798605841.061989,"type":"user","text":"再答一次","files":[],"date":"","instructions":"","without_skills":[],"model":"","memory":"","schedule":"","standing":[],"outside":false,"language":"zh","key":"k2","replaces":14}');
CREATE TABLE file_versions (
	number INTEGER NOT NULL,
	id TEXT NOT NULL,
	user TEXT NOT NULL,
	path TEXT NOT NULL,
	size INTEGER NOT NULL,
	digest TEXT,
	stamp TEXT NOT NULL,
	made FLOAT NOT NULL,
	replaced FLOAT,
	executable BOOLEAN NOT NULL,
	PRIMARY KEY (number)
);
INSERT INTO "file_versions" VALUES(1,'0b30e975aa','ann','a.md',5,'a7937b64b8caa58f03721bb6bacf5c78cb235febe0e70b1b84cd99541461a08e','',1.79838005401763534546e+09,1.79838005408474516872e+09,0);
INSERT INTO "file_versions" VALUES(2,'0932a0b3e7','ann','a.md',3,'f867f34178594f891eb70a4260f62b1d9289cfa60394f9fee1cbbe4a8b4bf436','2187287:3:1798380054070416143?',1.79838005407558560368e+09,NULL,0);
CREATE TABLE format_versions (
	version INTEGER NOT NULL,
	oldest_reader INTEGER NOT NULL
);
INSERT INTO "format_versions" VALUES(5,1);
CREATE TABLE memories (
	user TEXT NOT NULL,
	text TEXT NOT NULL,
	PRIMARY KEY (user),
	FOREIGN KEY(user) REFERENCES users (name) ON DELETE CASCADE
);
INSERT INTO "memories" VALUES('ann','金额用万元');
CREATE TABLE model_usage (
	day TEXT NOT NULL,
	user TEXT NOT NULL,
	groups TEXT NOT NULL,
	model TEXT NOT NULL,
	requests INTEGER NOT NULL,
	prompt_tokens INTEGER NOT NULL,
	completion_tokens INTEGER NOT NULL,
	cached_tokens INTEGER NOT NULL,
	failed INTEGER NOT NULL,
	estimated INTEGER NOT NULL,
	PRIMARY KEY (day, user, groups, model)
);
INSERT INTO "model_usage" VALUES('2026-12-30','ann','["finance"]','qwen',2,900,40,0,0,0);
CREATE TABLE outbox (
	id INTEGER NOT NULL,
	conversation TEXT NOT NULL,
	channel TEXT NOT NULL,
	notice TEXT NOT NULL,
	attempts INTEGER NOT NULL,
	error TEXT NOT NULL,
	PRIMARY KEY (id),
	FOREIGN KEY(conversation) REFERENCES conversations (id) ON DELETE CASCADE
);
CREATE TABLE ratings (
	conversation TEXT NOT NULL,
	task INTEGER NOT NULL,
	good BOOLEAN NOT NULL,
	comment TEXT NOT NULL,
	question TEXT NOT NULL,
	answer TEXT NOT NULL,
	model TEXT NOT NULL,
	at FLOAT NOT NULL,
	PRIMARY KEY (conversation, task),
	FOREIGN KEY(conversation) REFERENCES conversations (id) ON DELETE CASCADE
);
INSERT INTO "ratings" VALUES('11ca653917cd3baf',1,0,'数字不对','报表','好','m',1798268404.0);
CREATE TABLE schedule_runs (
	conversation TEXT NOT NULL,
	schedule TEXT NOT NULL,
	due FLOAT NOT NULL,
	status TEXT NOT NULL,
	told INTEGER NOT NULL,
	PRIMARY KEY (conversation),
	FOREIGN KEY(conversation) REFERENCES conversations (id) ON DELETE CASCADE,
	FOREIGN KEY(schedule) REFERENCES schedules (id) ON DELETE CASCADE
);
CREATE TABLE schedules (
	id TEXT NOT NULL,
	user TEXT NOT NULL,
	data TEXT NOT NULL,
	PRIMARY KEY (id),
	FOREIGN KEY(user) REFERENCES users (name) ON DELETE CASCADE
);
INSERT INTO "schedules" VALUES('5c4ed01e','ann','{"id":"5c4ed01e","user":"ann","cron":"0 9 * * MON","text":"汇总上周订单","model":"","standing":[{"tool":"","revision":"","site":"https://oa.corp.example"}],"outside":false,"paused":false,"created":1798500000.0,"marks":[1798500000.0]}');
CREATE TABLE site_passwords (
	user TEXT NOT NULL,
	site TEXT NOT NULL,
	username TEXT NOT NULL,
	sealed TEXT NOT NULL,
	saved FLOAT NOT NULL,
	PRIMARY KEY (user, site),
	FOREIGN KEY(user) REFERENCES users (name) ON DELETE CASCADE
);
CREATE TABLE tasks (
	id TEXT NOT NULL,
	conversation TEXT NOT NULL,
	event INTEGER NOT NULL,
	origin TEXT NOT NULL,
	allowance TEXT NOT NULL,
	resumable BOOLEAN NOT NULL,
	restarts INTEGER NOT NULL,
	resumed_at INTEGER NOT NULL,
	owner TEXT,
	lease_until FLOAT NOT NULL,
	PRIMARY KEY (id),
	FOREIGN KEY(conversation) REFERENCES conversations (id) ON DELETE CASCADE
);
INSERT INTO "tasks" VALUES('t1','11ca653917cd3baf',1,'person','{"steps":null,"tokens":5000000,"seconds":3600.0}',1,0,0,NULL,1.0);
CREATE TABLE tokens (
	id TEXT NOT NULL,
	kind TEXT NOT NULL,
	digest TEXT NOT NULL,
	user TEXT NOT NULL,
	label TEXT NOT NULL,
	created FLOAT NOT NULL,
	expires FLOAT,
	used FLOAT,
	PRIMARY KEY (id),
	UNIQUE (digest),
	FOREIGN KEY(user) REFERENCES users (name) ON DELETE CASCADE
);
INSERT INTO "tokens" VALUES('k1','key','00','ann','laptop',1.0,NULL,NULL);
CREATE TABLE tool_usage (
	day TEXT NOT NULL,
	user TEXT NOT NULL,
	kind TEXT NOT NULL,
	name TEXT NOT NULL,
	uses INTEGER NOT NULL,
	failed INTEGER NOT NULL,
	PRIMARY KEY (day, user, kind, name)
);
INSERT INTO "tool_usage" VALUES('2026-12-30','ann','tool','calculate',1,0);
CREATE TABLE traces (
	id INTEGER NOT NULL,
	conversation TEXT NOT NULL,
	at FLOAT NOT NULL,
	kind TEXT NOT NULL,
	detail TEXT NOT NULL,
	PRIMARY KEY (id),
	FOREIGN KEY(conversation) REFERENCES conversations (id) ON DELETE CASCADE
);
INSERT INTO "traces" VALUES(1,'11ca653917cd3baf',1.79826840345982384684e+09,'prompt','{"model": "m", "sent": "\u2026"}');
CREATE TABLE users (
	name TEXT NOT NULL,
	admin BOOLEAN NOT NULL,
	groups TEXT NOT NULL,
	password_hash TEXT,
	created FLOAT NOT NULL, source TEXT DEFAULT 'local' NOT NULL, subject TEXT, directory_name TEXT, display_name TEXT, found_with TEXT, barred TEXT, confirmed FLOAT, suspended BOOLEAN DEFAULT '0' NOT NULL,
	PRIMARY KEY (name)
);
INSERT INTO "users" VALUES('ann',0,'["finance"]',NULL,1.0,'local',NULL,NULL,NULL,NULL,NULL,NULL,0);
CREATE INDEX ix_tokens_user ON tokens (user);
CREATE INDEX ix_conversations_status ON conversations (status);
CREATE INDEX ix_conversations_user_updated ON conversations (user, updated);
CREATE INDEX ix_approvals_conversation ON approvals (conversation);
CREATE INDEX ix_traces_at ON traces (at);
CREATE INDEX ix_traces_conversation ON traces (conversation);
CREATE INDEX ix_audit_at ON audit (at);
CREATE INDEX ix_file_versions_old ON file_versions (user, replaced) WHERE replaced IS NOT NULL;
CREATE INDEX ix_file_versions_digest ON file_versions (digest);
CREATE INDEX ix_file_versions_user_path ON file_versions (user, path);
CREATE INDEX ix_tasks_owner ON tasks (owner);
CREATE UNIQUE INDEX ix_tasks_conversation_event ON tasks (conversation, event);
CREATE INDEX ix_schedules_user ON schedules (user);
CREATE INDEX ix_schedule_runs_status ON schedule_runs (status);
CREATE INDEX ix_schedule_runs_schedule ON schedule_runs (schedule);
CREATE INDEX ix_outbox_conversation ON outbox (conversation);
CREATE INDEX ix_ratings_at ON ratings (at);
CREATE TRIGGER forget_file_versions AFTER DELETE ON users BEGIN DELETE FROM file_versions WHERE user = old.name; END;
COMMIT;
