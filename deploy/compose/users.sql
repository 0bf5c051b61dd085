-- Each service makes a schema of its own, which the other's user can't read.
\set gateway `printenv GATEWAY_PASSWORD`
\set approver `printenv APPROVER_PASSWORD`
CREATE USER gateway PASSWORD :'gateway';
CREATE USER approver PASSWORD :'approver';
GRANT CREATE ON DATABASE reins TO gateway, approver;
