-- Long replies are dropped early. Without this, each look for them would read a day's requests.
CREATE INDEX bulky_replies ON requests (created_at) WHERE length(reply) > 16384;
